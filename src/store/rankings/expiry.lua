-- With `keep`, all the keys of a ranking expire together.
local args = require("args")
local keys = require("keys")

local expiry = {}

function expiry.set(ranking, ttl_ms)
  local digits = string.format("%d", ttl_ms)
  for _, part in ipairs(keys.PARTS) do
    redis.call("PEXPIRE", ranking[part], digits)
  end
end

---An expiry is only ever lengthened, so that a process whose clock runs ahead cannot cut a live period short. Nor can
---it start one short, unless its clock was set on purpose.
---@param left_ms integer what the ranks have now
---@param later_ms integer? how much later it expires than the script's first ranking
function expiry.renew(ranking, left_ms, later_ms)
  local ttl_ms = args.ttl_ms
  if args.expires_at_ms then ttl_ms = math.max(ttl_ms, args.expires_at_ms - redis.call("TIME")[1] * 1000) end
  expiry.set(ranking, math.max(ttl_ms + (later_ms or 0), left_ms))
end

return expiry
