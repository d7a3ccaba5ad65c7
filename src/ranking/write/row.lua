-- One row of a write. It is checked before any of it is written, since a script that fails is not rolled back.
--
-- A row has the key that a newcomer gets, or false if its values do not fit alone, or "" if they may fit on top of a
-- carry. It may have a program, a stamp, a request id, data and conditions.
local args = require("args")
local carried = require("carried")
local combine = require("combine")
local conditions = require("conditions")
local entries = require("entries")
local idleness = require("idleness")
local journal = require("journal")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local linker = require("linker")
local maxmemory = require("maxmemory")
local overtaken = require("overtaken")
local qualifying = require("qualifying")
local requests = require("requests")
local saved = require("saved")
local stamps = require("stamps")
local standing = require("standing")
local status = require("status")
local teams = require("teams")

local row = {}

---The player's key after the write.
---@return string? key `old` itself if the fields stay, and nil if they do not fit
---@return boolean|integer outcome whether the write has lost, or the field that overflows: 0 for a newcomer's
function row.next_key(old, given, program, stamp, id)
  local key, outcome = given, false
  if kind.carries and given and program and not old then
    local find_start = linker.on_demand(carried.fields)
    local start = find_start(id)
    if start then
      key, outcome = combine.apply(start, program, true)
    elseif given == "" then
      return nil, 0
    end
  elseif kind.only_sums and old and program then
    return combine.sum(old, program)
  elseif kind.only_contests and old and program then
    if not combine.wins(given, old) then return old, true end
  elseif kind.has_steps and old and program then
    key, outcome = combine.apply(old, program)
  elseif not given then
    return nil, 0
  elseif kind.replaces and old and layout.has_fields(old, given) then
    return old, false
  end
  if kind.stamped and key and key ~= old then key = stamps.append(key, stamp, old, old and key ~= given) end
  return key, outcome
end

---@param refusal string|false the status that the gate has given the row
---@param wanted table? as `conditions.lua` describes it
---@return string result
---@return string|false key the player's, now
---@return boolean? has_counted
function row.write(ranking, id, given, refusal, program, stamp, request, data, wanted)
  local old, used = layout.find(ranking, id), nil
  if kind.qualifies and not old and refusal ~= status.BANNED then old = redis.call("HGET", ranking.unqualified, id) end
  if kind.follows_moves and not old then
    local team = redis.call("HGET", ranking.moved_to, id)
    if team then return status.MOVED .. team, false end
  end
  if kind.has_requests and request and requests.is_remembered(redis.call("ZSCORE", keys.requests, request)) then
    refusal = status.DUPLICATE
  end
  if kind.uses_attempts then used = conditions.attempts_used(ranking, id, wanted) end
  if kind.has_conditions and not refusal then
    refusal = conditions.refusal(ranking, id, old, wanted, used)
    -- A player who is there every day may have nothing new to say.
    if kind.idles and refusal and old and conditions.repeats_version(ranking, id, wanted) then
      idleness.touch(ranking, id)
    end
  end
  if kind.uses_attempts and refusal then refusal = status.ATTEMPTS .. used .. ":" .. refusal end
  if refusal then return refusal .. (old or ""), old end
  local key, outcome = row.next_key(old, given, program, stamp, id)
  if not key then return status.OVERFLOW .. outcome, false end
  if kind.teams and key ~= old then
    local team_refusal = teams.refusal(ranking, old, key)
    if team_refusal then return team_refusal, false end
  end

  local has_changed, old_data = key ~= old, nil
  if has_changed then entries.move(ranking, id, old, key) end
  if kind.has_data and data and not outcome then
    old_data = entries.set_data(ranking, id, data)
    has_changed = has_changed or old_data ~= nil
  end
  if kind.journals and has_changed then journal.add(ranking, id, journal.WRITE, old, key, old_data, request) end
  if kind.has_requests and request then redis.call("ZADD", keys.requests, requests.new_score(), request) end
  if kind.has_versions then conditions.record_version(ranking, id, wanted) end
  if kind.idles then idleness.touch(ranking, id) end
  local letter = has_changed and status.UPDATED or status.UNCHANGED
  if kind.uses_attempts and wanted.max_attempts then
    letter = status.ATTEMPTS .. string.format("%d:", conditions.use_attempt(ranking, id, used, wanted)) .. letter
  end
  return key == given and letter or letter .. key, key, true
end

---`write` for a packed row that only replaces the score, when nothing else needs the old one.
---@return string result
---@return string|false key
function row.overwrite(ranking, id, given, refusal)
  if refusal then return refusal .. (redis.call("ZSCORE", ranking.ranks, id) or ""), false end
  if kind.saves then saved.keep(ranking, id) end
  if kind.idles then idleness.touch(ranking, id) end
  return redis.call("ZADD", ranking.ranks, "CH", given, id) == 1 and status.UPDATED or status.UNCHANGED, given
end

---@return table result that of `write`; then, if the player is ranked, the old key, the standings before and after,
---and perhaps those overtaken. If the player has only just lost their rank, it ends after the standing before
---@return string|false key, boolean? has_counted
function row.write_and_rank(ranking, id, ...)
  local old, old_index, old_above = layout.find(ranking, id), 0, 0
  if old then
    old_index = standing.index(ranking, id, old)
    old_above = standing.ranks_above(ranking, old, old_index)
  end
  local result, key, has_counted = row.write(ranking, id, ...)
  if not key then return { result }, key, has_counted end
  if kind.qualifies and not qualifying.is_met(key) then
    return old and { result, old, old_index, old_above } or { result }, key, has_counted
  end
  local new_index = standing.index(ranking, id, key)
  local ranked = { result, old or "", old_index, old_above, new_index, standing.ranks_above(ranking, key, new_index) }
  if kind.league and not has_counted then
    -- A duplicate can reach a group that is fixed.
    local fixed = standing.fixed_ranks_above(ranking, id)
    if fixed then
      ranked[4], ranked[6] = fixed, fixed
    end
  end
  if kind.lists_overtaken then
    ranked[7] = overtaken.list(ranking, args.overtaken_among, old, old_index, key, new_index)
  end
  return ranked, key, has_counted
end

---@return string result
function row.remove(ranking, id, period_refusal, wanted)
  if period_refusal then return period_refusal end
  if kind.records_removals then maxmemory.allow_writes() end
  if kind.has_versions and wanted.version then
    if conditions.is_stale(ranking, id, wanted) then return status.STALE end
    conditions.record_version(ranking, id, wanted)
  end
  return entries.remove(ranking, id, journal.REMOVAL) and status.UPDATED or status.UNCHANGED
end

return row
