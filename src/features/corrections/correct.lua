-- Sets or removes one player's entry outright, in closed periods too. With a span, it removes from several.
--
-- args   epoch, id, cause, is_revert, is_snapshot, the rankings' closed_fields and later_ms, and `wanted`.
--        That has a `key`, or none to remove the entry; perhaps `found`, the key that the caller saw or ""; and for a
--        revert perhaps `data` or ""
-- reply  nil if the definition is outdated; else a result as from a write. STALE if the entry is no longer as found
local args = require("args")
local entries = require("entries")
local expiry = require("expiry")
local gate = require("gate")
local idleness = require("idleness")
local journal = require("journal")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local linker = require("linker")
local maxmemory = require("maxmemory")
local moves = require("moves")
local stamps = require("stamps")
local status = require("status")
local teams = require("teams")
local upkeep = require("upkeep")

local wanted = args.wanted

local function is_fixed(ranking)
  if kind.league then
    return redis.call("HEXISTS", keys.groups, "fixed:" .. ranking.scope) == 1
  else
    return false
  end
end

---An entry that has been hidden since before its group was fixed has no part in the result.
local function is_final(ranking, closed_field)
  if kind.league and is_fixed(ranking) then
    if redis.call("HEXISTS", ranking.result, args.id) == 1 then return true end
    if redis.call("HEXISTS", ranking.hidden, args.id) == 0 then return true end
  end
  return redis.call("HGET", keys.state, closed_field) == "paying"
    or redis.call("ZSCORE", keys.periods, ranking.name:match("^[^:]*")) == "2"
end

---A revert gives a whole key. A correction that gives only the fields keeps the entry's time if they stay.
local function next_key(old)
  if not wanted.key or args.is_revert then return wanted.key or false end
  if kind.stamped and #wanted.key == args.key_bytes then return wanted.key end
  if old and layout.has_fields(old, wanted.key) then return old end
  if kind.stamped then
    return stamps.append(wanted.key, false)
  else
    return wanted.key
  end
end

---In a snapshot that has left players out, these may be better than an entry that has fallen behind all the others.
local function falls_out(ranking, old, key)
  if not (old and redis.call("HGET", keys.left_out, ranking.scope)) then return false end
  local last = layout.range(ranking, -1, -1)
  local _, worst = nil, old
  if last[1] then
    _, worst = layout.listed(last, 1)
  end
  return layout.is_better(old, key) and layout.is_better(worst, key)
end

local function change(nth, ranking, old, key, is_banned)
  if key then
    local data = wanted.data or redis.call("HGET", ranking.data, args.id)
    local old_data = entries.replace(ranking, args.id, key, data ~= "" and data, is_banned)
    if kind.journals then journal.add(ranking, args.id, args.cause, old, key, old_data) end
    -- It may have left the ranks for `unqualified`, or the hidden for the ranks.
    moves.note(ranking, args.id)
    if kind.idles then idleness.touch(ranking, args.id) end
  else
    entries.remove(ranking, args.id, args.cause)
  end
  -- In a snapshot, whoever has an entry has a seat.
  if kind.league and args.is_snapshot then
    if key then
      redis.call("HSET", keys.seats, args.id, "|" .. ranking.scope)
    else
      redis.call("HDEL", keys.seats, args.id)
    end
  end
  upkeep.after_write(ranking, 1, false, args.later_ms[nth])
  -- Any of the keys may be new.
  if kind.expires then expiry.renew(ranking, redis.call("PTTL", ranking.ranks), args.later_ms[nth]) end
end

local function correct(is_banned)
  local result = status.UNCHANGED
  for nth, closed_field in ipairs(args.closed_fields) do
    local ranking = keys.ranking(nth)
    if not is_final(ranking, closed_field) then
      local old = entries.find_even_hidden(ranking, args.id)
      if wanted.found and wanted.found ~= (old or "") then return status.STALE end
      local key = next_key(old)
      -- A board with teams has no span, so nothing has been written yet.
      if kind.teams and key then
        local refusal = teams.refusal(ranking, old, key)
        if refusal then return refusal end
      end
      if kind.has_snapshots and args.is_snapshot and key and falls_out(ranking, old, key) then
        redis.call("HINCRBY", keys.left_out, ranking.scope, "1")
        key = false
      end
      if key ~= old or wanted.data then
        -- Only the unban can give it a result.
        change(nth, ranking, old, key, is_banned or is_fixed(ranking))
        result = status.UPDATED
      end
    elseif nth == 1 then
      return status.CLOSED
    end
  end
  return result
end

local _, ban = linker.write(gate.check(args.epoch, args.closed_fields[1], "ban:" .. args.id))
if not wanted.key then maxmemory.allow_writes() end
-- A ban or an unban that is under way may have passed these rankings already.
return correct(ban == "banned")
