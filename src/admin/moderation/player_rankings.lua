-- Does one thing to one player in several rankings of a partition, as the scripts of `amend_script.rs` do.
--
-- args   epoch, id, the rankings' names in the index, and the ban to expect, if one is
-- reply  the number of entries met, nil if the definition is outdated, or -2 if the ban has changed
local args = require("args")
local expiry = require("expiry")
local index = require("index")
local keys = require("keys")
local kind = require("kind")

local player_rankings = {}

player_rankings.BAN_CHANGED = -2

---@param amend fun(ranking: table, id: string): boolean true if the player has an entry there
---@param ban string|false the player's, as it is stored
---@return integer reply
function player_rankings.amend(amend, ban)
  if args.expected_ban and ban ~= args.expected_ban then return player_rankings.BAN_CHANGED end
  local met = 0
  for nth, name in ipairs(args.rankings) do
    local ranking = keys.ranking(nth)
    -- A key that is created here must expire with the rest of its period.
    local ttl_ms = math.max(redis.call("PTTL", ranking.ranks), redis.call("PTTL", ranking.hidden))
    if kind.qualifies then ttl_ms = math.max(ttl_ms, redis.call("PTTL", ranking.unqualified)) end
    local is_met = amend(ranking, args.id)
    if is_met then met = met + 1 end
    if is_met and ttl_ms >= 0 then expiry.set(ranking, ttl_ms) end
    if is_met or ttl_ms == -2 then index.remove_if_empty(ranking, name) end
  end
  return met
end

return player_rankings
