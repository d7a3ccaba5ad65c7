-- Moves a player's hidden entries back to the ranks.
-- `player_rankings.lua` gives the arguments and the reply.
local args = require("args")
local entries = require("entries")
local gate = require("gate")
local idleness = require("idleness")
local kind = require("kind")
local ladder = require("ladder")
local league = require("league")
local linker = require("linker")
local moves = require("moves")
local player_rankings = require("player_rankings")

local function unhide(ranking, id)
  local key = redis.call("HGET", ranking.hidden, id)
  if kind.idles and kind.qualifies and not key and redis.call("HEXISTS", ranking.unqualified, id) == 1 then
    idleness.resume(ranking, id, true)
  end
  if not key then return false end
  if kind.ladder then key = ladder.free_place(ranking, id, key) end
  local old = entries.find(ranking, id)
  entries.move_hidden(ranking, id, key, false)
  if old ~= key then entries.move(ranking, id, old, key) end
  if kind.league then league.readmit(ranking, id, key) end
  moves.note(ranking, id)
  if kind.idles then idleness.resume(ranking, id, true) end
  return true
end

local ban = linker.write(gate.read("ban:" .. args.id))
return player_rankings.amend(unhide, ban)
