-- On a board with `journal_s`, each change of an entry is a member of the partition's `journal`, which sorts by player
-- and then by number. `journal.rs` describes a line. `journaled` has the time of each player's oldest.
local args = require("args")
local clock = require("clock")
local keys = require("keys")
local kind = require("kind")

local journal = {}

journal.WRITE = "w"
journal.REMOVAL = "r"
journal.MOVE = "m"
journal.SET_DATA = "d"
journal.IDLE = "i"
journal.TRIM = "t"
-- In place of the old data, if there was none.
journal.NO_DATA = "-"

---@return string prefix of the player's lines, as the lower bound of a range
---@return string past the upper bound
function journal.bounds(id)
  local from = struct.pack(">c1Hc0", "[", #id, id)
  return from, from .. "\255"
end

---The id with its letter, less the player and the scope.
---@return string
function journal.short_request(id, request) return request:sub(#id + 5 + struct.unpack(">H", request, #id + 3)) end

---@param before string|false the player's key, as is `after`
---@param old_data string|nil if the data has changed
---@param request string|false|nil as it is stored
function journal.add(ranking, id, cause, before, after, old_data, request)
  local from, past = journal.bounds(id)
  local last = redis.call("ZREVRANGEBYLEX", keys.journal, past, from, "LIMIT", "0", "1")[1]
  local number, now_ms, name = last and struct.unpack(">d", last, #from) + 1 or 1, clock.upkeep_ms(), ranking.name
  before, after = before or "", after or ""
  if kind.in_load then
    request = args.load_letter
  else
    request = request and journal.short_request(id, request) or ""
  end
  local line = struct.pack(">Hc0ddc1", #id, id, number, now_ms, cause)
    .. struct.pack(">Hc0Bc0Bc0Hc0", #name, name, #before, before, #after, after, #request, request)
    .. (old_data or "")
  redis.call("ZADD", keys.journal, "0", line)
  if not last then redis.call("ZADD", keys.journaled, string.format("%d", now_ms), id) end
  if number > args.journal_lines then
    redis.call("ZREMRANGEBYLEX", keys.journal, from, from .. struct.pack(">d", number - args.journal_lines + 1))
  end
end

---Call before the entry and its data are removed.
function journal.add_removal(ranking, id, cause, key, request)
  journal.add(ranking, id, cause, key, false, redis.call("HGET", ranking.data, id) or nil, request)
end

return journal
