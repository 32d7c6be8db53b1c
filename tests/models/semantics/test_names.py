import pytest

from models.semantics.names import phrase, words


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pickup_truck", "pickup truck"),
        ("PickupTruck", "pickup truck"),
        (" Pickup-TRUCK ", "pickup truck"),
        ("USBCable", "usb cable"),
        ("DVDs", "dvds"),
        ("GroßeÄpfel", "große äpfel"),
        ("红狐", "红狐"),
        ("SKU-0042", "sku 0042"),
    ],
)
def test_names_split_into_words(name, expected):
    assert words(name) == expected.split()


def test_a_description_joins_the_phrase():
    assert phrase("Kaiser", "A brown\npear.") == "kaiser, a brown pear"
    assert phrase("Kaiser", " ") == "kaiser"
