"""Today's schema. Each change to it needs a file in migrations/versions; a test compares the two."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

metadata = MetaData()

classifiers = Table(
    "classifiers",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("owner", String(64)),  # null while it is being built or removed, so that nobody sees it
    Column("origin", String(32), unique=True),  # the request that made it, which may be sent again
    Column("name", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("backbone", Text),
    Column("base_set", Text),
    Column("space", Text, nullable=False),
    Column("dim", Integer, nullable=False),
    Column("method", String(16), nullable=False),
    Column("class_count", Integer, nullable=False),
    Column("example_count", Integer, nullable=False),
    Column("next_position", BigInteger, nullable=False),  # numbers its classes and examples, never twice
    Column("created_us", BigInteger, nullable=False),
    Column("updated_us", BigInteger, nullable=False),
    Index("classifiers_by_owner", "owner", "created_us"),
)

classes = Table(
    "classes",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("classifier_id", ForeignKey("classifiers.id"), nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("name", Text, nullable=False),
    Column("description", Text),
    Column("semantic", JSON(none_as_null=True)),
    Index("classes_in_order", "classifier_id", "position", unique=True),
)

examples = Table(
    "examples",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("classifier_id", ForeignKey("classifiers.id"), nullable=False),
    Column("class_id", ForeignKey("classes.id"), nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("name", Text),
    Column("sha256", String(64)),
    Column("has_image", Boolean, nullable=False),
    Index("examples_in_order", "classifier_id", "position", unique=True),
    Index("examples_by_class", "class_id", "position"),
)

# The large values have tables of their own, so that listing examples reads none of them.
features = Table(
    "features",
    metadata,
    Column("example_id", ForeignKey("examples.id"), primary_key=True),
    Column("data", LargeBinary, nullable=False),  # little-endian float32, in the classifier's space
)

images = Table(
    "images",
    metadata,
    Column("example_id", ForeignKey("examples.id"), primary_key=True),
    Column("data", LargeBinary, nullable=False),  # lossless WebP
)
