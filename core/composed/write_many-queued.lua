-- Composed from write_many.lua for {"operator":"best","profiles":true,"tiebreak":"earliest"} and [Reports, Combines, Compares, OnlyContests, Replayable].
-- KEYS: replays, state, positions, ranks
local args_writer, args_sequence, args_epoch, args_closed_field, args_runs, args_marker_ttl_ms = cmsgpack.unpack(ARGV[1])
local replay_marker = false
local stamps_last = 0
local clock_reading_us = nil
local stamps_has_advanced = false
local function replay_has_run()
  replay_marker = redis.call("HGET", KEYS[1], args_writer)
  return replay_marker and struct.unpack(">d", replay_marker) >= args_sequence
end
local function replay_earlier_reply() return (cmsgpack.unpack(replay_marker:sub(17))) end
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[2], "open", closed_field, ban_field, "stamp")
    stamps_last = tonumber(state[4]) or 0
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local function layout_find_all(ranking, ids) return redis.call("HMGET", ranking.positions, unpack(ids)) end
local function layout_is_better(key, other)
  for at = 1, #key, 8 do
    local high, low = struct.unpack(">I4I4", key, at)
    local other_high, other_low = struct.unpack(">I4I4", other, at)
    if high ~= other_high then return (high > other_high) == true end
    if low ~= other_low then return (low > other_low) == true end
  end
  return false
end
local function clock_now_us()
  if not clock_reading_us then
    local time = redis.call("TIME")
    clock_reading_us = time[1] * 1000000 + time[2]
  end
  return clock_reading_us
end
local function stamps_append(fields, stamp, old, is_combined)
  if not stamp then
    stamp = false or clock_now_us()
    if stamp <= stamps_last then stamp = stamps_last + 1 end
    stamps_last, stamps_has_advanced = stamp, true
  elseif is_combined then
    local stored = struct.unpack(">d", old, #fields + 1)
    stamp = math.max(stamp, true and (9007199254740992) - stored or stored)
  end
  return fields .. struct.pack(">d", true and (9007199254740992) - stamp or stamp)
end
local function row_next_key(old, given, program, stamp, id)
  local key, outcome = given, false
  if true and old and program then
    if not layout_is_better(given, old) then return old, true end
  elseif not given then
    return nil, 0
  end
  if true and key and key ~= old then key = stamps_append(key, stamp, old, old and key ~= given) end
  return key, outcome
end
local function layout_place_all(ranking, ids, olds, news)
  local added, removed, positions, count = {}, {}, {}, 0
  for at = 1, #ids do
    local id, old, new = ids[at], olds[at], news[at]
    if new and new ~= old then
      added[count + 1], positions[count + 1] = "0", id
      added[count + 2], positions[count + 2] = new .. id, new
      count = count + 2
      if old then removed[#removed + 1] = old .. id end
    end
  end
  if count == 0 then return end
  redis.call("ZADD", ranking.ranks, unpack(added))
  if #removed > 0 then redis.call("ZREM", ranking.ranks, unpack(removed)) end
  redis.call("HSET", ranking.positions, unpack(positions))
end
local function rows_write(ranking, run, refusals, results, before)
  local ids, givens = run.ids, run.keys
  local programs, own_stamps = run.programs or {}, run.stamps or {}
  local olds, seen, old_data = {}, {}, {}
  do olds = layout_find_all(ranking, ids) end
  local news, new_data, new_requests, first_result = {}, {}, {}, #results
  for at = 1, #ids do
    local old, refusal = olds[at], refusals[at]
    local key, outcome
    if not refusal then
      key, outcome = row_next_key(old, givens[at], programs[at], own_stamps[at])
    end
    if key then
      news[at] = key
      do
        local letter = key == old and ("n") or ("u")
        results[first_result + at] = key == givens[at] and letter or letter .. key
      end
    else
      local result = refusal and refusal .. (old or "") or ("o") .. outcome
      do
        results[first_result + at] = result
      end
    end
  end
  layout_place_all(ranking, ids, olds, news)
end
local function gate_find_bans(ids)
  local fields = {}
  for at = 1, #ids do
    fields[at] = "ban:" .. ids[at]
  end
  return redis.call("HMGET", KEYS[2], unpack(fields))
end
local function rows_refusals(ids, period_refusal, has_had_bans)
  local refusals = {}
  if period_refusal then
    for at = 1, #ids do
      refusals[at] = period_refusal
    end
  elseif has_had_bans then
    local bans = gate_find_bans(ids)
    for at = 1, #ids do
      if bans[at] then refusals[at] = ("b") end
    end
  end
  return refusals
end
local function stamps_save()
  if stamps_has_advanced then redis.call("HSET", KEYS[2], "stamp", string.format("%d", stamps_last)) end
  stamps_has_advanced = false
end
local function upkeep_after_write(ranking, row_count, has_entries, later_ms)
  local most = 2 * row_count + 5
  do stamps_save() end
  local is_listed = false
  do
    return false
  end
end
local function replay_record(reply)
  local now_ms, ttl_ms = clock_now_us() / 1000, args_marker_ttl_ms
  local marker = struct.pack(">dd", args_sequence, now_ms + ttl_ms) .. cmsgpack.pack(reply)
  redis.call("HSET", KEYS[1], args_writer, marker)
  if redis.call("PTTL", KEYS[1]) < ttl_ms then redis.call("PEXPIRE", KEYS[1], string.format("%d", ttl_ms)) end
  if replay_marker then return end
  local others = redis.call("HRANDFIELD", KEYS[1], "8", "WITHVALUES")
  for at = 1, #others, 2 do
    if struct.unpack(">d", others[at + 1], 9) < now_ms then redis.call("HDEL", KEYS[1], others[at]) end
  end
end
if true and replay_has_run() then return replay_earlier_reply() end
local is_let_through, period_refusal, has_had_bans = gate_check(args_epoch, args_closed_field, "bans")
do
  local reply = is_let_through and (function()
local ranking, done = { positions = KEYS[3], ranks = KEYS[4] }, 0
local reply = { "" }
do
  for _, run in ipairs(args_runs) do
    do
      rows_write(ranking, run, rows_refusals(run.ids, period_refusal, has_had_bans), reply, done)
    end
    done = done + #run.ids
  end
end
if true and not period_refusal then reply[1] = upkeep_after_write(ranking, done, false) or "" end
return reply
 end)()
  do replay_record(reply) end
  return reply
end
return false
