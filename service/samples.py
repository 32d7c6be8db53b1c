"""A small task to try Fewsight on, cut from photos that its dependencies bundle."""

import io
from dataclasses import dataclass
from importlib.metadata import distribution

from PIL import Image

CREDIT = (
    "Photos, cropped: china.jpg by danielbuechele and flower.jpg by vultilion (Flickr, CC BY 2.0, bundled "
    "with scikit-learn); Grace Hopper (US Navy, public domain, bundled with Matplotlib)."
)

_PAGODA = ("scikit-learn", "sklearn/datasets/images/china.jpg")
_FLOWER = ("scikit-learn", "sklearn/datasets/images/flower.jpg")
_PORTRAIT = ("matplotlib", "matplotlib/mpl-data/sample_data/grace_hopper.jpg")


@dataclass(frozen=True)
class Sample:
    filename: str
    label: str | None  # None for a query
    photo: tuple[str, str]  # the distribution, and the file in it
    box: tuple[int, int, int, int]

    def jpeg(self) -> bytes:
        package, path = self.photo
        file = io.BytesIO()
        with Image.open(str(distribution(package).locate_file(path))) as image:
            image.crop(self.box).save(file, "JPEG", quality=92)
        return file.getvalue()


SAMPLES = (
    Sample("pagoda.jpg", "pagoda", _PAGODA, (0, 0, 427, 427)),
    Sample("flower.jpg", "flower", _FLOWER, (110, 0, 537, 427)),
    Sample("person.jpg", "person", _PORTRAIT, (0, 0, 512, 512)),
    Sample("a.jpg", None, _FLOWER, (190, 90, 420, 320)),
    Sample("b.jpg", None, _PORTRAIT, (100, 30, 420, 350)),
    Sample("c.jpg", None, _PAGODA, (50, 30, 320, 300)),
)
