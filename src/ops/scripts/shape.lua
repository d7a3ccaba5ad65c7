-- Opens every script that handles entries. ARGV[1] describes the board; `board.rs` packs it.
--
-- A player's key is a score's text on a packed board, and the bytes before the id in the ZSET member on a wide one.
--
-- Redis makes a script's functions anew on every call, and each costs about as much as a command. So the common
-- paths are straight code, and the functions of `toolkit.lua` are made only by calls that need them.
local call = redis.call
local STATE, RANKS, POSITIONS, DATA, LEVELS, HIDDEN = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5], KEYS[6]
local layout, direction, numbering, field_bytes, stamp_sign, settings_at = struct.unpack(">BBBBb", ARGV[1])
local packed, descending, shares_ranks, dense = layout == 0, direction == 1, numbering > 0, numbering == 2
local key_bytes = stamp_sign == 0 and field_bytes or field_bytes + 8
local RANK, RANGE = descending and "ZREVRANK" or "ZRANK", descending and "ZREVRANGE" or "ZRANGE"
local FIND, FIND_IN = packed and "ZSCORE" or "HGET", packed and RANKS or POSITIONS
local count_better, count_equal, standing, add_level, forget_level, displace, remove
