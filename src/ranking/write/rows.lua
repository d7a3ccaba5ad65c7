-- A run: neighbouring rows that do the same thing, each for another player. It is a list of `ids` and, beside it, of
-- `keys`, `programs`, `stamps`, `requests`, `data` and `conditions`, as `row.lua` describes them. A row with no
-- request id has "".
--
-- Each function adds to `results`. If the caller wants them all, it adds the result of every row in turn. Otherwise it
-- adds only some, each after the number of its row.
local combine = require("combine")
local entries = require("entries")
local gate = require("gate")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local requests = require("requests")
local row = require("row")
local status = require("status")

local rows = {}

function rows.report(results, number, result)
  local count = #results
  results[count + 1], results[count + 2] = number, result
end

---Writes the run with one command for each key. `before` is how many rows came before it.
function rows.write(ranking, run, refusals, results, before)
  local ids, givens = run.ids, run.keys
  local programs, own_stamps = run.programs or {}, run.stamps or {}
  local olds, seen, old_data = {}, {}, {}
  if kind.needs_old then olds = layout.find_all(ranking, ids) end
  if kind.has_requests then seen = redis.call("ZMSCORE", keys.requests, unpack(run.requests)) end
  if kind.has_data and kind.reports then old_data = redis.call("HMGET", ranking.data, unpack(ids)) end

  local news, new_data, new_requests, first_result = {}, {}, {}, #results
  for at = 1, #ids do
    local old, refusal = olds[at], refusals[at]
    if kind.has_requests and (seen[at] or kind.has_marks) and requests.is_remembered(seen[at]) then
      refusal = status.DUPLICATE
    end
    local key, outcome
    if kind.only_sums and old and programs[at] and not refusal then
      key, outcome = combine.sum(old, programs[at])
    elseif not refusal then
      key, outcome = row.next_key(old, givens[at], programs[at], own_stamps[at])
    end

    if key then
      news[at] = key
      if kind.reports then
        local letter = key == old and status.UNCHANGED or status.UPDATED
        results[first_result + at] = key == givens[at] and letter or letter .. key
      end
      if kind.has_data and run.data[at] and not outcome and run.data[at] ~= old_data[at] then
        new_data[#new_data + 1] = ids[at]
        new_data[#new_data + 1] = run.data[at]
        if kind.reports then results[first_result + at] = status.UPDATED .. key end
      end
      if kind.has_requests and run.requests[at] ~= "" then
        local count = #new_requests
        new_requests[count + 1] = requests.expires_at or requests.new_score()
        new_requests[count + 2] = run.requests[at]
      end
    else
      local result = refusal and refusal .. (old or "") or status.OVERFLOW .. outcome
      if kind.reports then
        results[first_result + at] = result
      else
        rows.report(results, before + at, result)
      end
    end
  end

  entries.move_all(ranking, ids, olds, news)
  if kind.has_data and #new_data > 0 then entries.set_all_data(ranking, new_data) end
  if kind.has_requests and #new_requests > 0 then redis.call("ZADD", keys.requests, unpack(new_requests)) end
end

---`write` for packed rows that only replace the score. `scores` has a key and an id for each, as ZADD takes them.
function rows.overwrite(ranking, scores, period_refusal, has_had_bans, results)
  local refusals = {}
  if period_refusal or has_had_bans then
    local ids = {}
    for at = 1, #scores / 2 do
      ids[at] = scores[2 * at]
    end
    refusals = rows.refusals(ids, period_refusal, has_had_bans)
  end

  if kind.watches_writes or next(refusals) then
    for at = 1, #scores / 2 do
      results[at + 1] = row.overwrite(ranking, scores[2 * at], scores[2 * at - 1], refusals[at])
    end
  elseif kind.reports then
    -- Only a ZADD of its own says whether a row has changed. Reading the old scores first would cost more.
    local ranks = ranking.ranks
    for at = 2, #scores, 2 do
      if redis.call("ZADD", ranks, "CH", scores[at - 1], scores[at]) == 0 then
        rows.report(results, at / 2, status.UNCHANGED)
      end
    end
  else
    redis.call("ZADD", ranking.ranks, unpack(scores))
  end
end

---For rows that must each see what the one before has done.
---@param write function `row.write`, or `row.write_and_rank`
function rows.write_in_turn(write, ranking, run, refusals, results)
  local programs, own_stamps, request_ids, data =
    run.programs or {}, run.stamps or {}, run.requests or {}, run.data or {}
  for at, id in ipairs(run.ids) do
    local request, wanted = request_ids[at] ~= "" and request_ids[at], kind.has_conditions and run.conditions[at]
    results[#results + 1] =
      write(ranking, id, run.keys[at], refusals[at], programs[at], own_stamps[at], request, data[at], wanted)
  end
end

function rows.remove(ranking, run, period_refusal, results)
  for at, id in ipairs(run.ids) do
    results[#results + 1] = row.remove(ranking, id, period_refusal, kind.has_conditions and run.conditions[at])
  end
end

---@return table<integer, string> refusals the status of each row that the gate turns away
function rows.refusals(ids, period_refusal, has_had_bans)
  local refusals = {}
  if period_refusal then
    for at = 1, #ids do
      refusals[at] = period_refusal
    end
  elseif has_had_bans then
    local bans = gate.find_bans(ids)
    for at = 1, #ids do
      if bans[at] then refusals[at] = status.BANNED end
    end
  end
  return refusals
end

return rows
