"""Classifiers, with their classes, examples, features and images."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "classifiers",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("owner", sa.String(64)),
        sa.Column("origin", sa.String(32), unique=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "space")),
        *(sa.Column(name, sa.Text) for name in ("backbone", "base_set")),
        sa.Column("method", sa.String(16), nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("dim", "class_count", "example_count")),
        *(
            sa.Column(name, sa.BigInteger, nullable=False)
            for name in ("revision", "next_position", "created_us", "updated_us")
        ),
        sa.Index("classifiers_by_owner", "owner", "created_us"),
    )
    _create_part(
        "classes",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("description", sa.Text),
        sa.Column("semantic", sa.JSON),
    )
    _create_part(
        "examples",
        sa.Column("class_id", sa.String(32), sa.ForeignKey("classes.id"), nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("sha256", sa.String(64)),
        sa.Column("has_image", sa.Boolean, nullable=False),
        sa.Index("examples_by_class", "class_id", "position"),
    )
    for table in ("features", "images"):
        op.create_table(
            table,
            sa.Column("example_id", sa.String(32), sa.ForeignKey("examples.id"), primary_key=True),
            sa.Column("data", sa.LargeBinary, nullable=False),
        )


def _create_part(table: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("classifier_id", sa.String(32), sa.ForeignKey("classifiers.id"), nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        *columns,
        sa.Index(f"{table}_in_order", "classifier_id", "position", unique=True),
    )
