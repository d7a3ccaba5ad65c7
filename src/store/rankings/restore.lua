-- Stores copied entries in one ranking of a generation that nobody else uses yet. A closed period takes them, and a
-- banned player's are stored hidden.
--
-- args   epoch; the runs, each with `ids` and whole `keys`; and for each attachment a list of ids and values in turn
-- reply  1; 0 if a team's sum would overflow; or nil if the generation is no longer the caller's
local args = require("args")
local entries = require("entries")
local expiry = require("expiry")
local gate = require("gate")
local idleness = require("idleness")
local index = require("index")
local keys = require("keys")
local kind = require("kind")
local ladder = require("ladder")
local layout = require("layout")
local linker = require("linker")
local qualifying = require("qualifying")
local teams = require("teams")

local has_had_bans = linker.write(gate.read("bans"))

local ranking = keys.ranking(1)
for _, run in ipairs(args.runs) do
  if kind.ladder then ladder.reserve(run.keys) end
  local olds, bans = {}, has_had_bans and gate.find_bans(run.ids) or {}
  if kind.idles then
    for at, id in ipairs(run.ids) do
      if not bans[at] then idleness.resume(ranking, id, false) end
    end
  end
  if kind.qualifies then
    for at, id in ipairs(run.ids) do
      olds[at], bans[at] = entries.find(ranking, id), bans[at] and qualifying.is_met(run.keys[at])
    end
  elseif kind.needs_old then
    olds = layout.find_all(ranking, run.ids)
  end
  if kind.teams and not teams.has_room(ranking, olds, run.keys) then return 0 end
  for at, ban in ipairs(bans) do
    if ban then
      entries.move_hidden(ranking, run.ids[at], redis.call("HGET", ranking.hidden, run.ids[at]), run.keys[at])
      run.keys[at] = false
    end
  end
  if kind.ladder and not kind.catches_up then
    for at, id in ipairs(run.ids) do
      if run.keys[at] then entries.move(ranking, id, false, ladder.free_place(ranking, id, run.keys[at])) end
    end
  else
    entries.move_all(ranking, run.ids, olds, run.keys)
  end
end
for _, part in ipairs(keys.ATTACHMENTS) do
  if args.attachments[part] then redis.call("HSET", ranking[part], unpack(args.attachments[part])) end
end

-- A clock that was moved may be behind these entries, and later writes must still come after them.
if
  kind.stamped
  and kind.moved_clock
  and args.latest_stamp > (tonumber(redis.call("HGET", keys.state, "stamp")) or 0)
then
  redis.call("HSET", keys.state, "stamp", string.format("%d", args.latest_stamp))
end
if kind.expires then expiry.renew(ranking, redis.call("PTTL", ranking.ranks)) end
if kind.indexed then index.add(args.ranking) end
return 1
