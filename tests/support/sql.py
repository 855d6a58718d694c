"""Running DuckDB on a sandbox's published tables, by the definitions that Dayroll prints."""

import tempfile
from pathlib import Path

import duckdb

from dayroll.aws.objects import keys_under


def objects(box, prefix=""):
    aws = box.backend.aws
    return {
        key: aws.s3.get_object(Bucket=aws.stack.bucket_name, Key=key)["Body"].read()
        for key in keys_under(aws, prefix)
    }


def query(box, sql):
    """DuckDB would download its S3 extension, so it reads a copy of the bucket in a folder."""
    offline = {"autoinstall_known_extensions": False, "threads": 1}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=offline) as database:
        if not (copies := objects(box, "-tables/")):
            return []  # DuckDB cannot define a table that has no file.
        for key, data in copies.items():
            Path(folder, key).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, key).write_bytes(data)
        for table in box.app.tables.all(folder):
            if table.name in sql:
                database.execute(table.duckdb)
        return database.execute(sql).fetchall()
