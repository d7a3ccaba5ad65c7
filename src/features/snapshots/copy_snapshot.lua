-- Takes the copy of one snapshot a step further in one partition.
--
-- The place that it has reached is kept in the partition, so it goes back with the entries if Redis loses writes. Any
-- server may go on from there. The holder only keeps several from trying at once.
--
-- args   epoch, moment, request, field, period, stored_period, capacity, allowance, holder and hold_ms; the
--        scopes that the index lists from the bound `from` on, and whether they are the last
-- reply  nil if the definition is outdated; else
--        "not_owed"; "copied"; "held" and when the holder last worked; or "more" and the next bound
local args = require("args")
local clock = require("clock")
local gate = require("gate")
local keys = require("keys")
local linker = require("linker")
local snapshot_copy = require("snapshot_copy")

local reached, done, requested, has_had_bans, stored =
  linker.write(gate.read("snapshots:reached", "snapshots:done", "snapshots:requested", "bans", args.field))
local digits, now_ms = string.format("%d", args.moment), math.floor(clock.now_us() / 1000)
if not args.request then
  if done and done + 0 >= args.moment then return { "not_owed" } end
elseif not (" " .. (requested or "") .. " "):find(" " .. args.request .. " ", 1, true) then
  return { "not_owed" }
end
if stored == "copied" then return { "copied" } end

local progress = stored and cmsgpack.unpack(stored) or { from = "[" .. args.period .. ":" }
if progress.holder and progress.holder ~= args.holder and math.abs(now_ms - progress.at_ms) < args.hold_ms then
  return { "held", string.format("%d", progress.at_ms) }
end
if progress.from ~= args.from then return { "more", progress.from } end

-- From here on every change comes after the moment, whatever any clock says.
if not reached or reached + 0 < args.moment then redis.call("HSET", keys.state, "snapshots:reached", digits) end
snapshot_copy.has_had_bans = has_had_bans
local finished = 0
for nth, scope in ipairs(args.scopes) do
  local name = args.period .. ":" .. scope
  if progress.from ~= "[" .. name or not progress.stage then progress = { from = "[" .. name, stage = "ranked" } end
  if not snapshot_copy.advance(keys.ranking(2 * nth - 1), keys.ranking(2 * nth), scope, progress) then break end
  progress, finished = { from = "(" .. name }, nth
  if snapshot_copy.allowance <= 0 then break end
end

if args.are_last and finished == #args.scopes then
  redis.call("HSET", keys.state, args.field, "copied")
  return { "copied" }
end
progress.holder, progress.at_ms = args.holder, now_ms
redis.call("HSET", keys.state, args.field, cmsgpack.pack(progress))
return { "more", progress.from }
