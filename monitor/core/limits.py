"""Every limit that a user can reach, with its reason. docs/reference/limits.md lists the same."""

MEGABYTE = 1024 * 1024

# A full batch of claims that each carry a paragraph of text. Checked again after gzip.
BODY_BYTES = 16 * MEGABYTE
# One transaction; more would keep other writers waiting on SQLite.
BATCH_ROWS = 10_000
# A claim needs three levels, and a call transcript six.
JSON_DEPTH = 32
# OTLP takes ten levels to reach an attribute, and four for each level of its value.
OTLP_DEPTH = 100
# Attributes in one OpenTelemetry setting, each of which is tried on every claim.
OTLP_PATHS = 20
# Values in one body, 100 for each claim of a full batch. Parsed, each takes far more memory than its text.
JSON_VALUES = 1_000_000
# Fields of one JSON object; a claim has about twenty.
JSON_FIELDS = 1_000
# An error lists this many bad rows; the first few show the pattern.
LISTED_PROBLEMS = 100

# Agent, class, id and map keys. They are indexed, and PostgreSQL caps an index row at 2,700 bytes.
NAME_CHARS = 255
# What was claimed, and reasons: room for the end of a failing command's output.
TEXT_CHARS = 20_000
# Links, tag values, views, candidates and truths.
VALUE_CHARS = 2_000
# Entries in each of tags, views, signals and parts.
MAP_ENTRIES = 50
CANDIDATES = 100

# Agent and class pairs. More usually means that an id is being sent as the class.
SEGMENTS = 10_000
# A read that may cover more claims or calls than this is slow, and runs apart from other requests.
SLOW_ROWS = 20_000
# Slow reads in one web process, running or waiting. Under half its request threads.
SLOW_READS = 3
# Versions of one agent. More usually means that an id or a time is being sent as the version.
VERSIONS = 5_000
# A diagram with more cannot be read.
BINS = 100
# Items in one page of an API list.
PAGE_ITEMS = 1_000
# For each key and web process; more than one process can store as single posts.
REQUESTS_PER_MINUTE = 60_000
# Open connections to one server process. When it is full, the one that has been idle longest is closed.
CONNECTIONS = 5_000
# On Windows, Python's select() watches at most 512 sockets.
CONNECTIONS_ON_WINDOWS = 500
# A connection is closed after this long with no traffic. Load balancers usually close theirs after 60.
IDLE_SECONDS = 120
# Of one response, kept on disk for a slow client so that it holds no thread. nginx keeps as much.
UNSENT_BYTES = 1024 * MEGABYTE
# Each has its own memory and database connections. More than one for each core gains nothing.
WEB_PROCESSES = 64

# Claims in an autonomy gate's window, which is read at every refresh.
GATE_WINDOW = 5_000
# Panels that read tags, views, signals, parts or candidates use the latest scored claims, up to this many,
# and fewer if those fields hold more distinct text than this. The page and the API say when.
BREAKDOWN_CLAIMS = 50_000
BREAKDOWN_CHARS = 8_000_000
# Groups in one breakdown, largest first. A tag with more values is usually an id.
BREAKDOWN_GROUPS = 200
# Signals scored in one breakdown, most often sent first: each takes a bootstrap.
BREAKDOWN_SIGNALS = 12

# Every event is matched against each channel.
CHANNELS = 100
# Names and patterns in one channel, each of which is tried on every event.
CHANNEL_AGENTS = 100
# For one email channel; more is a job for a mailing list.
EMAIL_RECIPIENTS = 20
# Muting an alert must expire, or the alert may be forgotten.
SILENCE_DAYS = 90

# One line of a file, or one row that spans lines.
LINE_BYTES = 4 * MEGABYTE
# A file after gzip: tens of millions of claims.
FILE_BYTES = 8 * 1024 * MEGABYTE
# Real logs compress 5 to 100 times. A large file with a higher ratio is refused before it is all unzipped.
GZIP_RATIO = 500
# A sheet is read as one rectangle, to its farthest filled cell.
SHEET_CELLS = 16_000_000
# Columns of a file, or distinct keys of its records.
COLUMNS = 20_000
# A workbook after unzipping; a sheet is read into memory at once.
WORKBOOK_BYTES = 512 * MEGABYTE
# A file sent through the upload page. Larger ones go through `calibsite load`.
UPLOAD_BYTES = 256 * MEGABYTE
# A call's goal and transcript together: many hours of speech.
TRANSCRIPT_BYTES = 2 * MEGABYTE
# Values in one call. Each flag quotes its sentence, so this bounds the card and the memory.
CALL_VALUES = 150_000

# The menu lists them all, and a name must fit in a message's heading.
PROJECTS = 500
PROJECT_NAME_CHARS = 50
# One transaction, and one entry in the audit log.
ERASED_IDS = 500
# A settings file is parsed in memory.
CONFIG_BYTES = 4 * MEGABYTE
