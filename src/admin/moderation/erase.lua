-- Removes a player's entries, hidden or not, and what they were before.
-- `player_rankings.lua` gives the arguments and the reply.
local args = require("args")
local entries = require("entries")
local gate = require("gate")
local keys = require("keys")
local kind = require("kind")
local league = require("league")
local linker = require("linker")
local maxmemory = require("maxmemory")
local player_rankings = require("player_rankings")

local function erase(ranking, id)
  local was_there = entries.remove(ranking, id)
  for _, part in ipairs(keys.LEFT_BY_REMOVAL) do
    redis.call("HDEL", ranking[part], id)
  end
  if kind.league then league.unseat(ranking, id) end
  return was_there
end

maxmemory.allow_writes()
local ban = linker.write(gate.read("ban:" .. args.id))
return player_rankings.amend(erase, ban)
