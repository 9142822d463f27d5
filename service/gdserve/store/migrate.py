from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from gdserve.errors import CannotStart
from gdserve.store.database import Database

_USUAL_TABLE = "alembic_version"
_OWN_TABLE = "gdserve_version"  # in PostgreSQL, where another program may use Alembic too


def migrate(database: Database) -> None:
    """Brings the records up to this release, in one transaction."""
    config, table = Config(), _OWN_TABLE if database.shared else _USUAL_TABLE
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    with database.write() as connection:
        config.attributes.update(connection=connection, version_table=table)
        if database.shared:
            _leave_usual_table(connection, config, known)
        current = MigrationContext.configure(connection, opts={"version_table": table}).get_current_revision()
        if current and current not in known:
            raise CannotStart(
                f"The data was written by a newer release of gdserve (schema {current}; this release knows up to "
                f"{known[0]}). Upgrade gdserve, or restore a backup from before the upgrade."
            )
        if current != known[0]:
            command.upgrade(config, "head")


def _leave_usual_table(connection: sa.Connection, config: Config, known: list[str]) -> None:
    """Where 0.1.0 kept its revision."""
    tables, usual = sa.inspect(connection).get_table_names(), sa.table(_USUAL_TABLE, sa.column("version_num"))
    if "loose_blobs" in tables and _OWN_TABLE not in tables:
        own = usual.delete().where(usual.c.version_num.in_(known)).returning(usual.c.version_num)
        command.stamp(config, connection.execute(own).scalar_one())
        if not connection.execute(usual.select()).first():
            connection.exec_driver_sql(f"DROP TABLE {_USUAL_TABLE}")
