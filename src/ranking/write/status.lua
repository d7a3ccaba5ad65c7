-- What became of a row. A row's result is one of these letters and then the player's key. After UPDATED or UNCHANGED
-- no key means the one that was given, and after OVERFLOW comes the number of the field.
local status = {}

status.UPDATED = "u"
status.UNCHANGED = "n"
status.DUPLICATE = "d"
status.BANNED = "b"
status.CLOSED = "c"
status.NOT_OPEN = "e"
status.STALE = "s"
status.NO_ATTEMPTS = "x"
status.OVERFLOW = "o"
status.NOT_POINTS = "p"
status.TEAM_OVERFLOW = "t"
status.OTHER_GROUP = "w"
-- The row must be sent to the team whose scope follows.
status.MOVED = "m"
-- The row must be sent again, after the number of milliseconds that follows.
status.LATER = "l"
status.GROUP = "g"
-- This, how many attempts the player has used, and a colon come before the result.
status.ATTEMPTS = "a"

return status
