-- A queued script may be sent again, so each writer's last reply is kept and given again. A marker is the script's
-- sequence number, the marker's expiry, and the reply.
local args = require("args")
local clock = require("clock")
local keys = require("keys")

local replay = {}

replay.marker = false

---@return boolean
function replay.has_run()
  replay.marker = redis.call("HGET", keys.replays, args.writer)
  return replay.marker and struct.unpack(">d", replay.marker) >= args.sequence
end

---@return any
function replay.earlier_reply() return (cmsgpack.unpack(replay.marker:sub(17))) end

---Refusals are kept too: a copy that was delayed on its way must not run after its sender has moved on.
function replay.record(reply)
  local now_ms, ttl_ms = clock.now_us() / 1000, args.marker_ttl_ms
  local marker = struct.pack(">dd", args.sequence, now_ms + ttl_ms) .. cmsgpack.pack(reply)
  redis.call("HSET", keys.replays, args.writer, marker)
  if redis.call("PTTL", keys.replays) < ttl_ms then redis.call("PEXPIRE", keys.replays, string.format("%d", ttl_ms)) end
  if replay.marker then return end
  -- Each new writer clears a few that have gone.
  local others = redis.call("HRANDFIELD", keys.replays, "8", "WITHVALUES")
  for at = 1, #others, 2 do
    if struct.unpack(">d", others[at + 1], 9) < now_ms then redis.call("HDEL", keys.replays, others[at]) end
  end
end

return replay
