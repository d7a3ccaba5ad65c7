-- Applies rows to one ranking of one partition, in order.
--
-- args   epoch, closed_field, and the runs or the scores, as `rows.lua` describes them
-- reply  nil if the definition is outdated or the board is frozen; else a list: the partition's oldest ranking if this
--        one is new to it, and then results. A row that has none was UPDATED as given
local args = require("args")
local gate = require("gate")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")
local row = require("row")
local rows = require("rows")
local upkeep = require("upkeep")

local period_refusal, has_had_bans = linker.write(gate.check(args.epoch, args.closed_field, "bans"))
local ranking, done = keys.ranking(1), 0
local reply = { "" }
if kind.overwrites then
  rows.overwrite(ranking, args.scores, period_refusal, has_had_bans, reply)
  done = #args.scores / 2
else
  for _, run in ipairs(args.runs) do
    if kind.removes and run.action == "remove" then
      rows.remove(ranking, run, period_refusal, reply)
    elseif kind.ranks and run.action == "rank" then
      rows.write_in_turn(row.write_and_rank, ranking, run, rows.refusals(run.ids, period_refusal, has_had_bans), reply)
    elseif kind.writes_in_turn then
      rows.write_in_turn(row.write, ranking, run, rows.refusals(run.ids, period_refusal, has_had_bans), reply)
    else
      rows.write(ranking, run, rows.refusals(run.ids, period_refusal, has_had_bans), reply, done)
    end
    done = done + #run.ids
  end
end
if kind.needs_upkeep and not period_refusal then reply[1] = upkeep.after_write(ranking, done, false) or "" end
return reply
