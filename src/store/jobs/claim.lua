-- Takes, advances or finishes a job, or stores a note beside the jobs.
--
-- args   epoch, action, the job's field, its cursor or the note, holder, lease_ms, the period,
--        and perhaps a field of the state with the value that it must have
-- reply  nil if it is outdated; else "done", "held", or "yours"; after a "take", then the stored cursor
--
-- A record is "done", or the holder, the lease's end and the cursor.
local args = require("args")
local clock = require("clock")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")

linker.write()
if kind.has_witness and redis.call("HGET", keys.state, args.witness_field) ~= args.witness then return false end
local record = redis.call("HGET", keys.records, args.field)
if record == "done" then return { "done" } end
-- The records of a settled period are gone.
if kind.closes_period and redis.call("ZSCORE", keys.periods, args.period) == "2" then return { "done" } end

local cursor = args.cursor
if args.action == "note" then
  record = cursor
else
  local now_ms = clock.now_us() / 1000
  -- If Redis has lost the record, its holder stores it again.
  if record then
    local held_by, held_until, cursor_at = struct.unpack(">Bc0d", record)
    if held_by ~= args.holder and (args.action ~= "take" or held_until > now_ms) then return { "held" } end
    if args.action == "take" then cursor = record:sub(cursor_at) end
  end
  local lease = struct.pack(">Bc0d", #args.holder, args.holder, now_ms + args.lease_ms)
  record = args.action == "finish" and "done" or lease .. cursor
end
redis.call("HSET", keys.records, args.field, record)
-- Redis may have lost the closing too.
if kind.closes_period and redis.call("HSETNX", keys.state, "closed:" .. args.period, "1") == 1 then
  redis.call("ZADD", keys.periods, "GT", "1", args.period)
end
return { "yours", args.action == "take" and cursor or "" }
