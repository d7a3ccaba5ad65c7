-- Applies moves to one ranking of a ladder, in order.
--
-- args   epoch, closed_field, and the rows. Each has an `id`, and: for a join perhaps `data`; for a swap `loser`, and
--        perhaps `expected_rank` and `request`; for a removal `removes`
-- reply  as from write_many, with a result for every move
local args = require("args")
local gate = require("gate")
local keys = require("keys")
local kind = require("kind")
local ladder = require("ladder")
local linker = require("linker")
local row = require("row")
local upkeep = require("upkeep")

local period_refusal, has_had_bans = linker.write(gate.check(args.epoch, args.closed_field, "bans"))
local ranking = keys.ranking(1)
local reply = { "" }
for at, move in ipairs(args.rows) do
  if kind.removes and move.removes then
    reply[at + 1] = row.remove(ranking, move.id, period_refusal)
  elseif kind.joins and not move.loser then
    reply[at + 1] = ladder.join(ranking, move, period_refusal, has_had_bans)
  else
    reply[at + 1] = ladder.swap(ranking, move, period_refusal, has_had_bans)
  end
end
if kind.needs_upkeep and not period_refusal then reply[1] = upkeep.after_write(ranking, #args.rows, false) or "" end
return reply
