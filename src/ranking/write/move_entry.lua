-- Moves one player's entry to another scope, where it combines with theirs as a write would. With a span, it does so in
-- several periods.
--
-- args   epoch, closed_field, id, request, and the periods as `spans.lua` describes them. For each period also `found`,
--        the key that the caller saw in the source, and a row that writes its values
-- reply  nil if the definition is outdated; else a result as from a write. STALE if an entry is no longer as found
local args = require("args")
local conditions = require("conditions")
local entries = require("entries")
local expiry = require("expiry")
local gate = require("gate")
local idleness = require("idleness")
local index = require("index")
local journal = require("journal")
local keys = require("keys")
local kind = require("kind")
local ladder = require("ladder")
local linker = require("linker")
local moves = require("moves")
local requests = require("requests")
local row = require("row")
local spans = require("spans")
local status = require("status")
local teams = require("teams")
local upkeep = require("upkeep")

---The player's key in the target, and whether the moved entry has lost.
local function combine(old, found, given)
  if kind.ladder then
    return old or ladder.new_place(), false
  else
    if not old then return found, false end
    return row.next_key(old, given.key, given.program, given.stamp)
  end
end

---Attempts add up. The source keeps its version, so that a late write there stays stale.
local function move_counters(ranking, source)
  if kind.attempts then conditions.move_attempts(ranking, source, args.id) end
  if kind.versions then
    local version = redis.call("HGET", source.versions, args.id)
    if version and conditions.is_newer(version, redis.call("HGET", ranking.versions, args.id)) then
      redis.call("HSET", ranking.versions, args.id, version)
    end
  end
end

local function last_written_ms(ranking) return tonumber(redis.call("ZSCORE", ranking.written, args.id)) or 0 end

local function move(move_of_period, is_hidden)
  local nth, ranking, source, old, key, has_lost = unpack(move_of_period)
  local data = not has_lost and redis.call("HGET", source.data, args.id) or redis.call("HGET", ranking.data, args.id)
  local written_ms
  if kind.idles then written_ms = math.max(last_written_ms(source), last_written_ms(ranking)) end
  if kind.journals then journal.add_removal(source, args.id, journal.MOVE, args.found[nth], args.request) end
  entries.remove(source, args.id)
  local old_data = entries.replace(ranking, args.id, key, data, is_hidden)
  if kind.journals and (key ~= old or old_data) then
    journal.add(ranking, args.id, journal.MOVE, old, key, old_data, args.request)
  end
  moves.note(source, args.id)
  moves.note(ranking, args.id)
  move_counters(ranking, source)
  if kind.idles then
    idleness.set(ranking, args.id, string.format("%d", written_ms))
    if not is_hidden then idleness.resume(ranking, args.id, false) end
  end
  index.remove_if_empty(source, source.name)
  upkeep.after_write(ranking, 1, true, args.later_ms[nth])
  -- Any of the target's keys may be new.
  if kind.expires then expiry.renew(ranking, redis.call("PTTL", ranking.ranks), args.later_ms[nth]) end
end

local function move_all(period_refusal, is_hidden)
  if kind.has_requests and requests.is_remembered(redis.call("ZSCORE", keys.requests, args.request)) then
    return status.DUPLICATE
  end
  if period_refusal then return period_refusal end
  local planned = {}
  for _, nth in ipairs(spans.open_periods()) do
    local target, source, found = keys.ranking(2 * nth - 1), keys.ranking(2 * nth), args.found[nth]
    if entries.find_even_hidden(source, args.id) ~= found then return status.STALE end
    if found then
      local old = entries.find_even_hidden(target, args.id)
      local key, outcome = combine(old, found, args.rows[nth])
      if not key then return status.OVERFLOW .. outcome end
      if kind.teams then
        local refusal = teams.refusal(target, old, key)
        if refusal then return refusal end
      end
      planned[#planned + 1] = { nth, target, source, old, key, outcome }
    end
  end

  if kind.has_requests and #planned > 0 then redis.call("ZADD", keys.requests, requests.new_score(), args.request) end
  for _, move_of_period in ipairs(planned) do
    move(move_of_period, is_hidden)
  end
  if kind.teams then teams.leave_address(keys.ranking(1), keys.ranking(2), args.id, #planned > 0) end
  return #planned > 0 and status.UPDATED or status.UNCHANGED
end

local period_refusal, ban = linker.write(gate.check(args.epoch, args.closed_field, "ban:" .. args.id))
-- A ban or an unban that is under way may have passed the target already.
return move_all(period_refusal, ban == "banned")
