"""Pascal VOC folders as classification data: a photo has the classes of its objects."""

from keras_deepconv.data.formats.reader import Reader
from keras_deepconv.data.formats.voc import read_voc
from keras_deepconv.data.source import Source


class ObjectClasses(Reader):
    def fits(self) -> bool:
        return self.folder.is_voc

    def read(self) -> Source:
        return read_voc(self.folder.root)

    def how_to_choose(self) -> str:
        return "a folder that holds only the photos and their XML files"
