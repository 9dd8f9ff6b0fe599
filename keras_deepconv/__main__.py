import sys

from keras_deepconv.cli.main import main

sys.exit(main())
