-- Moves a banned player's entries from the ranks to the hidden.
-- `player_rankings.lua` gives the arguments and the reply.
local args = require("args")
local entries = require("entries")
local gate = require("gate")
local idleness = require("idleness")
local kind = require("kind")
local layout = require("layout")
local linker = require("linker")
local player_rankings = require("player_rankings")

local function hide(ranking, id)
  local key = layout.find(ranking, id)
  if kind.idles and kind.qualifies and not key then idleness.pause(ranking, id) end
  if not key then return false end
  entries.take_out(ranking, id, key)
  entries.move_hidden(ranking, id, redis.call("HGET", ranking.hidden, id), key)
  if kind.idles then idleness.pause(ranking, id) end
  return true
end

local ban = linker.write(gate.read("ban:" .. args.id))
return player_rankings.amend(hide, ban)
