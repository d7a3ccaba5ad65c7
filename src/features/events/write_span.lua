-- Applies rows to one scope of a board with a span, in order. A write goes to its own period and the `span - 1` after
-- it, and a removal to all that are given.
--
-- args   epoch, closed_field, span, the periods as `spans.lua` describes them, and the rows. Each has an `id`, and
--        `removes`, or perhaps `ranks` and what `row.lua` lists
-- reply  as from write_many, with a result for every row: that of its own period
local args = require("args")
local conditions = require("conditions")
local entries = require("entries")
local gate = require("gate")
local journal = require("journal")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")
local requests = require("requests")
local row = require("row")
local spans = require("spans")
local status = require("status")
local upkeep = require("upkeep")

---Whether its own period would turn the row away.
local function is_refused(own, given)
  if kind.has_requests and given.request then
    if requests.is_remembered(redis.call("ZSCORE", keys.requests, given.request)) then return true end
  end
  if kind.has_conditions then
    local used
    if kind.uses_attempts then used = conditions.attempts_used(own, given.id, given.conditions) end
    if conditions.refusal(own, given.id, entries.find(own, given.id), given.conditions, used) then return true end
  end
  return false
end

---@return string result, boolean? has_counted
local function write(periods, rankings, given, refusal)
  if kind.has_versions and not refusal and spans.is_stale_in_any(rankings, given) then refusal = status.STALE end
  -- The later periods are worked out first, since an overflow in any refuses the whole write.
  local id, changes = given.id, {}
  for at = 2, #periods do
    if refusal or periods[at] > args.span then break end
    local old = entries.find(rankings[at], id)
    local key, outcome = row.next_key(old, given.key, given.program, given.stamp)
    if not key and not is_refused(rankings[1], given) then return status.OVERFLOW .. outcome end
    changes[at - 1] = { old, key, outcome }
  end

  local write_own = row.write
  if kind.ranks and given.ranks then write_own = row.write_and_rank end
  local result, _, has_counted = write_own(
    rankings[1],
    id,
    given.key,
    refusal,
    given.program,
    given.stamp,
    given.request,
    given.data,
    given.conditions
  )
  for at = 1, has_counted and #changes or 0 do
    local later, old, key, has_lost = rankings[at + 1], unpack(changes[at])
    if key ~= old then entries.move(later, id, old, key) end
    local old_data
    if kind.has_data and given.data and not has_lost then old_data = entries.set_data(later, id, given.data) end
    if kind.journals and (key ~= old or old_data) then
      journal.add(later, id, journal.WRITE, old, key, old_data, given.request)
    end
    if kind.has_versions then conditions.record_version(later, id, given.conditions) end
  end
  return result, has_counted
end

local period_refusal, has_had_bans = linker.write(gate.check(args.epoch, args.closed_field, "bans"))
local periods, rankings = spans.open_periods(), {}
for at, nth in ipairs(periods) do
  rankings[at] = keys.ranking(nth)
end
local reply = { "" }
local all_have_entries = false
for at, given in ipairs(args.rows) do
  if kind.removes and given.removes then
    reply[at + 1] = spans.remove(rankings, given, period_refusal)
  else
    local is_banned = has_had_bans and gate.find_bans({ given.id })[1]
    local has_counted
    reply[at + 1], has_counted = write(periods, rankings, given, period_refusal or is_banned and status.BANNED)
    all_have_entries = all_have_entries or has_counted and not kind.removes
  end
end
for at = 1, period_refusal and 0 or #periods do
  local has_entries = all_have_entries and periods[at] <= args.span
  reply[1] = upkeep.after_write(rankings[at], #args.rows, has_entries, args.later_ms[periods[at]]) or reply[1]
end
return reply
