from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from gdserve.errors import CannotStart
from gdserve.store.database import Database


def migrate(database: Database) -> None:
    """Brings the records up to this release, in one transaction."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    with database.write() as connection:
        current = MigrationContext.configure(connection).get_current_revision()
        if current and current not in known:
            raise CannotStart(
                f"The data was written by a newer release of gdserve (schema {current}; this release knows up to "
                f"{known[0]}). Upgrade gdserve, or restore a backup from before the upgrade."
            )
        if current != known[0]:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
