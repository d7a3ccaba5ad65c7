-- Notes an entry that passes from one key to another, which a scan of the keys could miss. `moves.rs` reads the notes.
local args = require("args")
local clock = require("clock")
local keys = require("keys")

local moves = {}

moves.KEPT_MS = "86400000"

---The score is the time, so that it goes on rising even if Redis loses some notes.
function moves.note(ranking, id)
  local last = redis.call("ZRANGE", keys.moves, "-1", "-1", "WITHSCORES")[2] or 0
  local number = string.format("%d", math.max(last + 1, clock.now_us()))
  redis.call("ZADD", keys.moves, number, struct.pack(">Hc0", #id, id) .. ranking.name)
  redis.call("ZREMRANGEBYRANK", keys.moves, 0, -args.remembered_moves - 1)
  redis.call("PEXPIRE", keys.moves, moves.KEPT_MS)
end

return moves
