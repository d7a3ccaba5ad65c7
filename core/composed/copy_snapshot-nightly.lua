-- Composed from copy_snapshot.lua for {"snapshots":{"every":"day"}} and [].
-- KEYS: state, saving, rankings, periods, left_out, data, ranks, saved, hidden
local args_epoch, args_field, args_moment, args_request, args_period, args_holder, args_hold_ms, args_from, args_scopes, args_capacity, args_allowance, args_schedule, args_stored_period, args_are_last = cmsgpack.unpack(ARGV[1])
local function keys_ranking(nth) return { data = KEYS[6 + (nth - 1) * 4], ranks = KEYS[7 + (nth - 1) * 4], saved = KEYS[8 + (nth - 1) * 4], hidden = KEYS[9 + (nth - 1) * 4] } end
local clock_reading_us = nil
local snapshot_copy_has_had_bans = false
local snapshot_copy_allowance = args_allowance
local saved_moment = nil
local saved_state = nil
local function gate_read(...)
  local state = redis.call("HMGET", KEYS[1], "open", ...)
  return state[1] == args_epoch, unpack(state, 2)
end
local function clock_now_us()
  if not clock_reading_us then
    local time = redis.call("TIME")
    clock_reading_us = time[1] * 1000000 + time[2]
  end
  return clock_reading_us
end
local function layout_sorts_before(id, other)
  local at = 1
  while id:byte(at) == other:byte(at) do
    at = at + 1
  end
  return (id:byte(at) or -1) < (other:byte(at) or -1)
end
local function layout_seek(ranking, id, key)
  local beyond = "(" .. key
  local low =
    redis.call("ZCOUNT", ranking.ranks, true and beyond or "-inf", true and "+inf" or beyond)
  local high = low + redis.call("ZCOUNT", ranking.ranks, key, key)
  while low < high do
    local middle = math.floor((low + high) / 2)
    local other = redis.call((true and "ZREVRANGE" or "ZRANGE"), ranking.ranks, middle, middle)[1]
    if other == id then return middle, true end
    if layout_sorts_before(other, id) ~= true then
      low = middle + 1
    else
      high = middle
    end
  end
  return low, false
end
local function layout_range(ranking, from, to) return redis.call((true and "ZREVRANGE" or "ZRANGE"), ranking.ranks, from, to, "WITHSCORES") end
local function layout_listed(range, nth) return range[2 * nth - 1], range[2 * nth] end
local function gate_find_bans(ids)
  local fields = {}
  for at = 1, #ids do
    fields[at] = "ban:" .. ids[at]
  end
  return redis.call("HMGET", KEYS[1], unpack(fields))
end
local function saved_at(records, moment)
  local at, key, data = 1, nil, nil
  while records and at <= #records and struct.unpack(">d", records, at) >= moment do
    local _
    _, key, data, at = struct.unpack((">dBc0I4c0"), records, at)
  end
  return key, data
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
local function entries_move_hidden(ranking, id, old, new)
  do saved_keep(ranking, id) end
  if new then
    redis.call("HSET", ranking.hidden, id, new)
  else
    redis.call("HDEL", ranking.hidden, id)
  end
end
local function layout_place_all(ranking, ids, olds, news)
  local scores, count = {}, 0
  for at = 1, #ids do
    local new = news[at]
    if new and new ~= olds[at] then
      scores[count + 1] = new
      scores[count + 2] = ids[at]
      count = count + 2
    end
  end
  if count > 0 then redis.call("ZADD", ranking.ranks, unpack(scores)) end
end
local function entries_move_all(ranking, ids, olds, news)
  do
    do
      for at = 1, #ids do
        if news[at] and news[at] ~= olds[at] then saved_keep(ranking, ids[at]) end
      end
    end
    layout_place_all(ranking, ids, olds, news)
  end
end
local function entries_take_out(ranking, id, key)
  do saved_keep(ranking, id) end
  redis.call("ZREM", ranking.ranks, id)
end
local function entries_remove(ranking, id, cause)
  local key, hidden = redis.call("ZSCORE", ranking.ranks, id), redis.call("HGET", ranking.hidden, id)
  if key then entries_take_out(ranking, id, key) end
  if hidden then entries_move_hidden(ranking, id, hidden, false) end
  for _, part in ipairs({ "data" }) do
    redis.call("HDEL", ranking[part], id)
  end
  return (key or hidden) ~= false
end
local function upkeep_trim(ranking, capacity, most)
  local excess = math.min(redis.call("ZCARD", ranking.ranks) - capacity, most)
  if excess <= 0 then return end
  local worst = layout_range(ranking, -excess, -1)
  for nth = 1, excess do
    entries_remove(ranking, layout_listed(worst, nth), ("t"))
  end
end
local function snapshot_copy_count_kept(target)
  return args_capacity
end
local function layout_find(ranking, id) return redis.call("ZSCORE", ranking.ranks, id) end
local function snapshot_copy_store(ranking, target, ids, found, has_data)
  snapshot_copy_allowance = snapshot_copy_allowance - #ids
  if #ids == 0 then return false end
  local records = redis.call("EXISTS", ranking.saved) == 1 and redis.call("HMGET", ranking.saved, unpack(ids)) or {}
  local data = has_data and redis.call("HMGET", ranking.data, unpack(ids)) or {}
  local bans, new_data, bytes = snapshot_copy_has_had_bans and gate_find_bans(ids) or {}, {}, 0
  for at = 1, #ids do
    local key, text = found[at], data[at]
    if records[at] then
      local old_key, old_text = saved_at(records[at], args_moment)
      if old_key then
        key, text = old_key ~= "" and old_key, old_text ~= "" and old_text
      end
      bytes = bytes + #records[at]
    end
    if key and text then
      new_data[#new_data + 1] = ids[at]
      new_data[#new_data + 1] = text
      bytes = bytes + #text
    end
    if key and bans[at] == "banned" then
      entries_move_hidden(target, ids[at], redis.call("HGET", target.hidden, ids[at]), key)
      key = false
    end
    found[at] = key
  end
  entries_move_all(target, ids, false or {}, found)
  if #new_data > 0 then redis.call("HSET", target.data, unpack(new_data)) end
  snapshot_copy_allowance = snapshot_copy_allowance - bytes / (2048)
  if not args_capacity then return false end
  upkeep_trim(target, snapshot_copy_count_kept(target), #ids)
  snapshot_copy_allowance = snapshot_copy_allowance - 2 * #ids
  return found[#ids] and not records[#ids] and not layout_find(target, ids[#ids])
end
local function snapshot_copy_copy_ranked(ranking, target, progress, page, has_data)
  local first = 0
  if progress.id then
    local before, is_taken = layout_seek(ranking, progress.id, progress.key)
    first = is_taken and before + 1 or before
  end
  local total = redis.call("ZCARD", ranking.ranks)
  while first < total do
    if snapshot_copy_allowance <= 0 then return end
    local count, ids, found = math.min(page, total - first), {}, {}
    local range = layout_range(ranking, first, first + count - 1)
    for nth = 1, count do
      ids[nth], found[nth] = layout_listed(range, nth)
    end
    first, progress.id, progress.key = first + count, ids[count], found[count]
    if snapshot_copy_store(ranking, target, ids, found, has_data) then break end
  end
  progress.stage, progress.cursor = "hidden", "0"
end
local function scan_head(command, key, count, width)
  local listed, cursor = {}, "0"
  repeat
    local page = redis.call(command, key, cursor, "COUNT", string.format("%d", count))
    cursor = page[1]
    if cursor == "0" and #listed == 0 then return page[2], true end
    for _, item in ipairs(page[2]) do
      listed[#listed + 1] = item
    end
  until cursor == "0" or #listed >= count * width
  return listed, cursor == "0"
end
local function scan_has_same_order(witnesses, first, size)
  local is_first, found, chance = {}, 0, 1
  for _, hash in ipairs(first) do
    is_first[hash] = true
  end
  for at = 1, #witnesses, (8) do
    if is_first[witnesses:sub(at, at + (8) - 1)] then
      chance = chance * ((16) - found) / (found + 1) * (#first - found) / (size - found)
      found = found + 1
    end
  end
  return chance < (1e-9)
end
local function scan_next(command, key, size, place, count)
  local width = command == "SSCAN" and 1 or 2
  local head, are_all = scan_head(command, key, size <= (256) and 2 * (256) or (32), width)
  if are_all then return head, false, place ~= "0" end
  local first = {}
  for nth = 1, (32) do
    first[nth] = redis.sha1hex(head[(nth - 1) * width + 1]):sub(1, (8))
  end
  local cursor, witnesses = place:match("^(%d*):?(.*)")
  local starts_again = cursor ~= "0" and not scan_has_same_order(witnesses, first, size)
  local new_witnesses = ":" .. table.concat(first, "", 1, (16))
  if count == "0" then return {}, new_witnesses, starts_again end
  local page = redis.call(command, key, starts_again and "0" or cursor, "COUNT", count)
  return page[2], page[1] ~= "0" and page[1] .. new_witnesses, starts_again
end
local function snapshot_copy_next_page(hash, progress, count)
  local listed, place = scan_next("HSCAN", hash, redis.call("HLEN", hash), progress.cursor, count)
  progress.cursor = place or "0"
  return listed
end
local function snapshot_copy_trim_hidden(target, progress)
  local listed = snapshot_copy_next_page(target.hidden, progress, "16")
  for at = 1, #listed, 2 do
    local key = listed[at + 1]
    local above = false or layout_seek(target, listed[at], key)
    if above >= args_capacity then entries_remove(target, listed[at]) end
  end
  snapshot_copy_allowance = snapshot_copy_allowance - 4 * #listed - 2
  if progress.cursor == "0" then progress.stage = "finished" end
end
local function snapshot_copy_copy_scanned(ranking, target, progress, has_data)
  local is_hidden = progress.stage == "hidden"
  local listed = snapshot_copy_next_page(is_hidden and ranking.hidden or ranking.saved, progress, "64")
  for first = 1, #listed, 2 * (128) do
    local ids, found = {}, {}
    for at = first, math.min(first + 2 * (128) - 1, #listed), 2 do
      if listed[at] ~= "" then
        ids[#ids + 1] = listed[at]
        found[#ids] = is_hidden and listed[at + 1]
      end
    end
    snapshot_copy_store(ranking, target, ids, found, has_data and is_hidden)
  end
  snapshot_copy_allowance = snapshot_copy_allowance - #listed / 2 - 2
  if progress.cursor == "0" then progress.stage = is_hidden and "saved" or args_capacity and "trim" or "finished" end
end
local function index_add(name)
  if redis.call("ZADD", KEYS[3], "NX", "0", name) == 0 then return false end
  redis.call("ZADD", KEYS[4], "NX", "0", name:match("^[^:]*"))
  return redis.call("ZRANGE", KEYS[3], "0", "0")[1]
end
local function snapshot_copy_count_left_out(ranking, target, scope)
  local size = saved_at(redis.call("HGET", ranking.saved, ""), args_moment) or saved_size(ranking)
  local left_out = size - saved_size(target)
  if left_out > 0 then redis.call("HSET", KEYS[5], scope, string.format("%d", left_out)) end
end
local function snapshot_copy_advance(ranking, target, scope, progress)
  local has_data = redis.call("EXISTS", ranking.data) == 1
  if progress.is_full and redis.call("ZCARD", target.ranks) < args_capacity then
    progress.stage, progress.id = "ranked", nil
  end
  if progress.stage == "ranked" then
    snapshot_copy_copy_ranked(
      ranking,
      target,
      progress,
      (has_data or args_capacity or false) and 32 or 128,
      has_data
    )
  end
  while progress.stage ~= "finished" and snapshot_copy_allowance > 0 do
    if progress.stage == "trim" then
      snapshot_copy_trim_hidden(target, progress)
    else
      snapshot_copy_copy_scanned(ranking, target, progress, has_data)
    end
  end
  if redis.call("EXISTS", target.ranks, target.hidden) > 0 then index_add(args_stored_period .. ":" .. scope) end
  progress.is_full = args_capacity and redis.call("ZCARD", target.ranks) >= args_capacity
  if progress.stage ~= "finished" then return false end
  if progress.is_full then snapshot_copy_count_left_out(ranking, target, scope) end
  return true
end
local is_let_through, reached, done, requested, has_had_bans, stored = gate_read("snapshots:reached", "snapshots:done", "snapshots:requested", "bans", args_field)
if is_let_through then
local digits, now_ms = string.format("%d", args_moment), math.floor(clock_now_us() / 1000)
if not args_request then
  if done and done + 0 >= args_moment then return { "not_owed" } end
elseif not (" " .. (requested or "") .. " "):find(" " .. args_request .. " ", 1, true) then
  return { "not_owed" }
end
if stored == "copied" then return { "copied" } end
local progress = stored and cmsgpack.unpack(stored) or { from = "[" .. args_period .. ":" }
if progress.holder and progress.holder ~= args_holder and math.abs(now_ms - progress.at_ms) < args_hold_ms then
  return { "held", string.format("%d", progress.at_ms) }
end
if progress.from ~= args_from then return { "more", progress.from } end
if not reached or reached + 0 < args_moment then redis.call("HSET", KEYS[1], "snapshots:reached", digits) end
snapshot_copy_has_had_bans = has_had_bans
local finished = 0
for nth, scope in ipairs(args_scopes) do
  local name = args_period .. ":" .. scope
  if progress.from ~= "[" .. name or not progress.stage then progress = { from = "[" .. name, stage = "ranked" } end
  if not snapshot_copy_advance(keys_ranking(2 * nth - 1), keys_ranking(2 * nth), scope, progress) then break end
  progress, finished = { from = "(" .. name }, nth
  if snapshot_copy_allowance <= 0 then break end
end
if args_are_last and finished == #args_scopes then
  redis.call("HSET", KEYS[1], args_field, "copied")
  return { "copied" }
end
progress.holder, progress.at_ms = args_holder, now_ms
redis.call("HSET", KEYS[1], args_field, cmsgpack.pack(progress))
return { "more", progress.from }
end
return false
