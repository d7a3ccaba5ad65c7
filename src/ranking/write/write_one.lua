-- Applies one row to one ranking of one partition.
--
-- args   epoch, closed_field, and the row: id, key, program, stamp, request, data, conditions
-- reply  nil if the definition is outdated or the board is frozen; else the row's result, or a list as from write_many
local args = require("args")
local gate = require("gate")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")
local row = require("row")
local stamps = require("stamps")
local status = require("status")
local upkeep = require("upkeep")

local period_refusal, is_banned = linker.write(gate.check(args.epoch, args.closed_field, "ban:" .. args.id))
local ranking, refusal = keys.ranking(1), period_refusal or is_banned and status.BANNED
local reply
local key, oldest = false, false
local wanted = kind.has_conditions and args.conditions
if kind.removes then
  reply = row.remove(ranking, args.id, period_refusal, wanted)
elseif kind.ranks then
  reply =
    row.write_and_rank(ranking, args.id, args.key, refusal, args.program, args.stamp, args.request, args.data, wanted)
elseif kind.overwrites then
  reply, key = row.overwrite(ranking, args.id, args.key, refusal)
else
  local program, stamp = kind.combines and args.program, kind.stamped and args.stamp
  local request, data = kind.has_requests and args.request, kind.has_data and args.data
  reply, key = row.write(ranking, args.id, args.key, refusal, program, stamp, request, data, wanted)
end
if kind.needs_tidying and not period_refusal then
  oldest = upkeep.after_write(ranking, 1, key ~= false)
elseif kind.stamped then
  stamps.save()
end
if oldest or kind.ranks then reply = { oldest or "", reply } end
return reply
