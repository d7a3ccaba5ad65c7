-- While a snapshot is owed, the first change of each entry after its moment saves the entry as it was. The snapshot is
-- then the live ranking overlaid with what was saved, however late it is built.
--
-- A player's field of `ranking.saved` holds records, newest first: a moment, and the key and data that the player had
-- then. Empty text stands for none. The field with no name holds the size of the ranking in the same way.
local args = require("args")
local clock = require("clock")
local keys = require("keys")
local layout = require("layout")

local saved = {}

saved.RECORD = ">dBc0I4c0"
-- In every time zone, a schedule's moments are a whole number of these apart.
saved.QUARTER_HOUR_MS = 900000
saved.REACHED = "snapshots:reached"
saved.DONE = "snapshots:done"
saved.REQUESTED = "snapshots:requested"
-- Those three fields of the state, if the gate has read them.
saved.state = nil
-- The latest owed moment that has passed, or false if none has. It is looked up once in a script.
saved.moment = nil

---Redis knows no time zones, so the caller gives the scheduled moments on either side of its own clock.
---@return number|false
function saved.find_moment()
  local since, scheduled, next_scheduled, set_time = struct.unpack(">dddd", args.schedule)
  local state = saved.state or redis.call("HMGET", keys.state, saved.REACHED, saved.DONE, saved.REQUESTED)
  if next_scheduled == 0 and not state[3] then return false end
  local reached, moment = state[1] and state[1] + 0 or 0, 0
  local now = math.max(set_time >= 0 and set_time or math.floor(clock.now_us() / 1000), reached)
  if next_scheduled > 0 then
    -- If the caller's clock is off, any quarter hour may be a moment. Saving too often does no harm.
    if now < scheduled or now >= next_scheduled then scheduled = now - (now - scheduled) % saved.QUARTER_HOUR_MS end
    if scheduled > since and scheduled > (state[2] and state[2] + 0 or 0) then moment = scheduled end
  end
  if state[3] then
    for requested in state[3]:gmatch("(%d+)%S*") do
      if requested + 0 > now then break end
      moment = math.max(moment, requested + 0)
    end
  end
  if moment > reached then redis.call("HSET", keys.state, saved.REACHED, string.format("%d", moment)) end
  return moment > 0 and moment
end

---Hidden entries count, so that bans do not change it.
---@return integer
function saved.size(ranking) return redis.call("ZCARD", ranking.ranks) + redis.call("HLEN", ranking.hidden) end

---Call before anything of the entry changes.
function saved.keep(ranking, id)
  if saved.moment == nil then saved.moment = saved.find_moment() end
  if not saved.moment then return end
  local found = redis.call("HMGET", ranking.saved, id, "")
  local records, sizes = found[1], found[2]
  if records and struct.unpack(">d", records) >= saved.moment then return end
  if not sizes or struct.unpack(">d", sizes) < saved.moment then
    local size = string.format("%d", saved.size(ranking))
    redis.call("SADD", keys.saving, ranking.saved)
    redis.call("HSET", ranking.saved, "", struct.pack(saved.RECORD, saved.moment, #size, size, 0, "") .. (sizes or ""))
  end
  local key = layout.find(ranking, id) or redis.call("HGET", ranking.hidden, id) or ""
  local data = redis.call("HGET", ranking.data, id) or ""
  local record = struct.pack(saved.RECORD, saved.moment, #key, key, #data, data)
  redis.call("HSET", ranking.saved, id, record .. (records or ""))
end

---What a player had at a moment.
---@param records string|false
---@return string? key nil if nothing has changed since
---@return string? data
function saved.at(records, moment)
  local at, key, data = 1, nil, nil
  while records and at <= #records and struct.unpack(">d", records, at) >= moment do
    local _
    _, key, data, at = struct.unpack(saved.RECORD, records, at)
  end
  return key, data
end

return saved
