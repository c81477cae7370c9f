"""The limits that the manual states. Input past one is refused at once."""

K = 1_000
LISTED_ITEMS = 5_000  # in a rerank, a history or an exclusion
PAGED_ITEMS = 2_000  # over all the pages of one list
ROWS_PER_REQUEST = 10_000
USERS_PER_BATCH = 1_000
ID_LENGTH = 256
TITLE_LENGTH = 2_000
DESCRIPTION_LENGTH = 20_000
AUDIENCE = 100_000
TERMS = 100  # categories or attributes of an item, values of an attribute, rules of a list
EVENT_TYPES = 500  # in a database, besides the usual ones
ATTRIBUTE_NAMES = 1_000  # in a catalogue
IMPORTS = 1_000  # that are listed, and can be undone
PLACEMENTS = 500
PLACEMENT_VERSIONS = 100  # that are kept, of each
PINS = 100  # of a placement
PAGE_ROWS = 20  # placements in one call
BODY_BYTES = 16 * 2**20
BRACKETS = 1_100_000  # in a body: parsed, each takes 50 times its size
MAX_VALUE = 1e15
VISITOR_BODY_BYTES = 2**16  # of a request with a token, or with no credential
VISITOR_EVENTS, VISITOR_LISTS = 120, 600  # in a minute, for one token's user
SOURCE_FACTOR = 10  # the anonymous visitors of one address may together do this many times that
TRACKING_BODY_BYTES = 4 * 2**20  # also when it is unpacked
