-- Replaces the data of a player's entries, hidden or not. `args.data` is the data, or false to remove it.
-- `player_rankings.lua` gives the arguments and the reply.
local args = require("args")
local entries = require("entries")
local gate = require("gate")
local journal = require("journal")
local kind = require("kind")
local linker = require("linker")
local maxmemory = require("maxmemory")
local player_rankings = require("player_rankings")

local function set_data(ranking, id)
  local key = entries.find_even_hidden(ranking, id)
  if not key then return false end
  local old_data = entries.set_data(ranking, id, args.data)
  if kind.journals and old_data then journal.add(ranking, id, journal.SET_DATA, key, key, old_data) end
  return true
end

if not args.data then maxmemory.allow_writes() end
local ban = linker.write(gate.read("ban:" .. args.id))
return player_rankings.amend(set_data, ban)
