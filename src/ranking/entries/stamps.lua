-- The time tiebreak: when an entry's fields last changed, in microseconds.
local args = require("args")
local clock = require("clock")
local keys = require("keys")
local kind = require("kind")

local stamps = {}

stamps.LATEST = 9007199254740992
-- The last one that the partition gave out.
stamps.last = 0
stamps.has_advanced = false

---Completes the key of an entry whose fields have changed. Where earlier must sort higher, a stamp is stored as its
---distance from the latest.
---@param stamp number|false the write's own time, if it has one
---@param is_combined boolean some of the fields come from `old`
---@return string key
function stamps.append(fields, stamp, old, is_combined)
  if not stamp then
    -- Stamps never repeat or go back, even if the clock does.
    stamp = kind.moved_clock and clock.now_us() + args.stamp_offset_us or clock.now_us()
    if stamp <= stamps.last then stamp = stamps.last + 1 end
    stamps.last, stamps.has_advanced = stamp, true
  elseif is_combined then
    -- Fields that come from two entries were reached at the later of their times.
    local stored = struct.unpack(">d", old, #fields + 1)
    stamp = math.max(stamp, kind.stamps_inverted and stamps.LATEST - stored or stored)
  end
  return fields .. struct.pack(">d", kind.stamps_inverted and stamps.LATEST - stamp or stamp)
end

function stamps.save()
  if stamps.has_advanced then redis.call("HSET", keys.state, "stamp", string.format("%d", stamps.last)) end
  stamps.has_advanced = false
end

return stamps
