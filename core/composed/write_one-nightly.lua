-- Composed from write_one.lua for {"snapshots":{"every":"day"}} and [Reports, Replaces].
-- KEYS: state, saving, ranks, saved, hidden, data
local args_epoch, args_closed_field, args_id, args_key, args_schedule = cmsgpack.unpack(ARGV[1])
local saved_state = nil
local saved_moment = nil
local clock_reading_us = nil
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call(
      "HMGET",
      KEYS[1],
      ("snapshots:reached"),
      ("snapshots:done"),
      ("snapshots:requested"),
      "open",
      closed_field,
      ban_field,
      "stamp"
    )
    saved_state = state
    return state[4] == epoch, state[5] and ("c") or false, state[6]
  end
end
local function clock_now_us()
  if not clock_reading_us then
    local time = redis.call("TIME")
    clock_reading_us = time[1] * 1000000 + time[2]
  end
  return clock_reading_us
end
local function saved_find_moment()
  local since, scheduled, next_scheduled, set_time = struct.unpack(">dddd", args_schedule)
  local state = saved_state or redis.call("HMGET", KEYS[1], ("snapshots:reached"), ("snapshots:done"), ("snapshots:requested"))
  if next_scheduled == 0 and not state[3] then return false end
  local reached, moment = state[1] and state[1] + 0 or 0, 0
  local now = math.max(set_time >= 0 and set_time or math.floor(clock_now_us() / 1000), reached)
  if next_scheduled > 0 then
    if now < scheduled or now >= next_scheduled then scheduled = now - (now - scheduled) % (900000) end
    if scheduled > since and scheduled > (state[2] and state[2] + 0 or 0) then moment = scheduled end
  end
  if state[3] then
    for requested in state[3]:gmatch("(%d+)%S*") do
      if requested + 0 > now then break end
      moment = math.max(moment, requested + 0)
    end
  end
  if moment > reached then redis.call("HSET", KEYS[1], ("snapshots:reached"), string.format("%d", moment)) end
  return moment > 0 and moment
end
local function saved_size(ranking) return redis.call("ZCARD", ranking.ranks) + redis.call("HLEN", ranking.hidden) end
local function saved_keep(ranking, id)
  if saved_moment == nil then saved_moment = saved_find_moment() end
  if not saved_moment then return end
  local found = redis.call("HMGET", ranking.saved, id, "")
  local records, sizes = found[1], found[2]
  if records and struct.unpack(">d", records) >= saved_moment then return end
  if not sizes or struct.unpack(">d", sizes) < saved_moment then
    local size = string.format("%d", saved_size(ranking))
    redis.call("SADD", KEYS[2], ranking.saved)
    redis.call("HSET", ranking.saved, "", struct.pack((">dBc0I4c0"), saved_moment, #size, size, 0, "") .. (sizes or ""))
  end
  local key = redis.call("ZSCORE", ranking.ranks, id) or redis.call("HGET", ranking.hidden, id) or ""
  local data = redis.call("HGET", ranking.data, id) or ""
  local record = struct.pack((">dBc0I4c0"), saved_moment, #key, key, #data, data)
  redis.call("HSET", ranking.saved, id, record .. (records or ""))
end
local function row_overwrite(ranking, id, given, refusal)
  if refusal then return refusal .. (redis.call("ZSCORE", ranking.ranks, id) or ""), false end
  do saved_keep(ranking, id) end
  return redis.call("ZADD", ranking.ranks, "CH", given, id) == 1 and ("u") or ("n"), given
end
local is_let_through, period_refusal, is_banned = gate_check(args_epoch, args_closed_field, "ban:" .. args_id)
if is_let_through then
local ranking, refusal = { ranks = KEYS[3], saved = KEYS[4], hidden = KEYS[5], data = KEYS[6] }, period_refusal or is_banned and ("b")
local reply
local key, oldest = false, false
local wanted = false
do
  reply, key = row_overwrite(ranking, args_id, args_key, refusal)
end
if oldest or false then reply = { oldest or "", reply } end
return reply
end
return false
