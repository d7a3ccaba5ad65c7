local lb = assert(require("shield.leaderboard.resty")())
-- Debian installs lua-resty-redis under this name.
local resty_redis = require("nginx.redis")
local port = tonumber(os.getenv("SHIELD_LEADERBOARD_URL"):match("%d+$"))

local function id() return ("p:%012d"):format(math.random(100000) - 1) end

local function by_hand(command, ...)
  local client = resty_redis:new()
  assert(client:connect("127.0.0.1", port))
  local reply = assert(client[command](client, ...))
  client:set_keepalive(10000, 64)
  return reply
end

return {
  ["/write/library"] = function() assert(lb:set_entry("board", id(), { score = math.random(1e6) })) end,
  ["/write/resty_redis"] = function() by_hand("zadd", "bare", math.random(1e6), id()) end,
  ["/top/library"] = function() assert(lb:top_n("board", 10)) end,
  ["/top/resty_redis"] = function()
    local flat, entries = by_hand("zrevrange", "bare", 0, 9, "WITHSCORES"), {}
    for rank = 1, #flat / 2 do
      entries[rank] = { player_id = flat[2 * rank - 1], rank = rank, fields = { score = tonumber(flat[2 * rank]) } }
    end
    return entries
  end,
}
