-- Request ids, which make a write count once. Each is scored by its expiry.
--
-- For the rows of a merge or an import, `keys.requests` is the period's `loads`, and a row's request id is its mark
-- there. `ledger.rs` describes those.
local args = require("args")
local clock = require("clock")
local keys = require("keys")
local kind = require("kind")

local requests = {}

-- The score of those that this script records.
requests.expires_at = nil
-- That of the mark which says that the load is finished, once it has been read.
requests.finished = nil

---@param score string|false
---@return any
function requests.is_remembered(score)
  if kind.has_marks then
    if requests.finished == nil then requests.finished = redis.call("ZSCORE", keys.requests, args.finished_mark) end
    return score or requests.finished
  else
    return score and score + 0 > clock.now_us() / 1000
  end
end

---@return string
function requests.new_score()
  if kind.has_marks then
    requests.expires_at = "0"
  elseif not requests.expires_at then
    requests.expires_at = string.format("%d", math.floor(clock.now_us() / 1000) + args.request_ttl_ms)
  end
  return requests.expires_at
end

---If this script has recorded any ids, it forgets up to `most` expired ones, and sees to it that the key will go.
function requests.tidy(most)
  if not requests.expires_at then return end
  if kind.has_marks then
    redis.call("HINCRBY", keys.state, "ledger_changes", "1")
    redis.call("ZADD", keys.periods, "NX", "0", args.marks_period)
    if args.marks_ttl_ms then redis.call("PEXPIRE", keys.requests, args.marks_ttl_ms) end
  else
    local now_ms = string.format("%d", math.floor(clock.now_us() / 1000))
    local expired = math.min(redis.call("ZCOUNT", keys.requests, "-inf", now_ms), most)
    if expired > 0 then redis.call("ZREMRANGEBYRANK", keys.requests, 0, expired - 1) end
    redis.call("PEXPIRE", keys.requests, string.format("%d", args.request_ttl_ms + 1))
  end
  requests.expires_at = nil
end

return requests
