-- On a board with `journal_s`, each change of an entry is a member of the partition's `journal`, which sorts by player
-- and then by number. `stored_lines.rs` describes a line. `journaled` has the time of each player's oldest.
local args = require("args")
local clock = require("clock")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")

local journal = {}

journal.WRITE = "w"
journal.REMOVAL = "r"
journal.MOVE = "m"
journal.SET_DATA = "d"
journal.IDLE = "i"
journal.TRIM = "t"
-- In place of the old data, if there was none.
journal.NO_DATA = "-"
-- `stored_lines.rs` has the same number.
journal.WINDOW_MS = 300000

---@return string prefix of the player's lines, as the lower bound of a range
---@return string past the upper bound
function journal.bounds(id)
  local from = struct.pack(">c1Hc0", "[", #id, id)
  return from, from .. "\255"
end

---The id with its letter, less the player and the scope.
---@return string
function journal.short_request(id, request) return request:sub(#id + 5 + struct.unpack(">H", request, #id + 3)) end

---@param from string as `bounds` gives it
---@return table
function journal.parse(line, from)
  local number, at_ms, cause, name, before, after, _, rest = struct.unpack(">ddc1Hc0Bc0Bc0Hc0", line, #from)
  return {
    number = number,
    window = math.floor(at_ms / journal.WINDOW_MS),
    is_move = cause == journal.MOVE,
    name = name,
    had_entry = before ~= "",
    has_entry = after ~= "",
    has_data = rest <= #line,
  }
end

---The first of these lines that is of the same ranking as `own`, if it may stand in for that.
---@return table|false|nil
function journal.neighbour(lines, first, from, own)
  for at = first, #lines do
    local other = journal.parse(lines[at], from)
    if other.name == own.name then return other.window == own.window and not other.is_move and other end
  end
end

---Drops the line with this number if its ranking has another on either side of it, in the same window of time. A revert
---passes from the later one to the earlier over the gap in the numbers. It must not pass over a move or a removal.
function journal.thin(from, past, number)
  local bound = "(" .. from:sub(2) .. struct.pack(">d", number + 1)
  -- With a span, the lines of its periods take turns.
  local reach = 2 * (args.span or 1) + 6
  local older = redis.call("ZREVRANGEBYLEX", keys.journal, bound, from, "LIMIT", "0", reach)
  local own = older[1] and journal.parse(older[1], from)
  if not (own and own.number == number and own.had_entry and own.has_entry) or own.is_move then return end
  local earlier = journal.neighbour(older, 2, from, own)
  if not earlier or own.has_data and not earlier.has_data then return end
  local later =
    journal.neighbour(redis.call("ZRANGEBYLEX", keys.journal, bound, past, "LIMIT", "0", reach), 1, from, own)
  if later and later.had_entry then redis.call("ZREM", keys.journal, older[1]) end
end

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
    local thin = linker.on_demand(journal.thin)
    thin(from, past, number - args.journal_lines)
  end
end

---Call before the entry and its data are removed.
function journal.add_removal(ranking, id, cause, key, request)
  journal.add(ranking, id, cause, key, false, redis.call("HGET", ranking.data, id) or nil, request)
end

return journal
