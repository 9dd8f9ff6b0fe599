"""Training on a Cloud TPU VM: `python -m tpu.train --help`."""
