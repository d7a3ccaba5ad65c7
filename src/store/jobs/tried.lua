-- How far some jobs have come.
--
-- reply  for each 0 if it was never tried, -1 if it is done, or else the millisecond at which its lease ends
local args = require("args")
local keys = require("keys")

local reply = {}
for at, record in ipairs(redis.call("HMGET", keys.records, unpack(args.fields))) do
  if not record then
    reply[at] = 0
  elseif record == "done" then
    reply[at] = -1
  else
    local _, held_until = struct.unpack(">Bc0d", record)
    reply[at] = math.floor(held_until)
  end
end
return reply
