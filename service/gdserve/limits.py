"""The stated limits. The operating guide lists each of them."""

UPLOAD_BYTES = 2 * 2**30
JSON_BYTES = 256 * 2**20
JSON_ROW_BYTES = 4 * 2**20
JSON_DEPTH = 16
COLUMNS = 20_000
OPTIONS_BYTES = 2**20  # the options of one request, as JSON or as form fields
METADATA_BYTES = 16 * 2**10
JOINED_PARTS = 10_000
EXPLAINED_CELLS = 5_000_000
LISTED_WEIGHTS = 1_000
NAME_HISTORY = 100
QUEUED_JOBS = 5_000
WAIT_SECONDS = 60
ROWS = 2**31 - 1
