-- Applies writes to one ranking of one partition. A row is checked before any of it is written, since a script
-- that fails is not rolled back. `write/chunk.rs` packs the arguments and reads the reply.
local RANKINGS, PERIODS, REQUESTS, REPLAYS = KEYS[7], KEYS[8], KEYS[9], KEYS[10]
local epoch, ranking, row_details, FIRST_ROW = ARGV[2], ARGV[3], ARGV[5], 6
local mode, ttl_ms, sequence, replay_ttl_ms, writer = struct.unpack('>BdddBc0', ARGV[4])
local detailed, restoring = mode == 0, mode == 2
local OVERFLOW, UNCHANGED, UPDATED, DUPLICATE, BANNED, CLOSED = -1, 0, 1, 2, 3, 4
local REMOVE, WITH_RANK, LAST_STAMP = 1, 2, 9007199254740992
local period = ranking:match('^[^:]*')
local now_us, last_stamp, stamped, requested, wrote_data

local function now()
  if not now_us then
    local time = call('TIME')
    now_us = time[1] * 1000000 + time[2]
  end
  return now_us
end

local function upright(stamp) return stamp_sign < 0 and LAST_STAMP - stamp or stamp end

-- Stamps never repeat or go back, even if the clock does.
local function with_stamp(key, stamp, old)
  if stamp_sign == 0 then return key end
  if stamp == 0 then
    stamp = math.max(now(), (tonumber(last_stamp) or 0) + 1)
    last_stamp, stamped = stamp, true
  elseif old and not restoring then
    stamp = math.max(stamp, upright(struct.unpack('>d', old, field_bytes + 1)))
  end
  return key .. struct.pack('>d', upright(stamp))
end

local function write_data(id, data)
  if data == '' or call('HGET', DATA, id) == data then return false end
  call('HSET', DATA, id, data)
  wrote_data = true
  return true
end

-- `key` is what a new player gets. Returns the status and the player's key after the write.
local function write(key, id, old, program, stamp, data)
  local lost = false
  if old and program ~= '' then
    local outcome
    key, outcome = combine(old, program)
    if not key then return OVERFLOW, outcome end
    lost = outcome
  elseif key == '' then
    return OVERFLOW, 0
  end
  local moved = not old or level(key) ~= level(old)
  if moved then
    key = with_stamp(key, stamp, old)
    place(key, id, old)
  end
  local renamed = not lost and write_data(id, data)
  return (moved or renamed) and UPDATED or UNCHANGED, moved and key or old
end

local function apply(key, id, banned, closed, action, stamp, program, request, data)
  if action == REMOVE then return closed and CLOSED or remove(id) end
  if restoring and banned then
    call('HSET', HIDDEN, id, with_stamp(key, stamp))
    write_data(id, data)
    return UPDATED
  end
  local old, old_index, old_rank = find(id), nil, nil
  if action == WITH_RANK and old then old_index, old_rank = standing(old, id) end
  local status
  if request ~= '' and (tonumber(call('ZSCORE', REQUESTS, request)) or 0) > now() / 1000 then
    status, key = DUPLICATE, old
  elseif closed then
    return CLOSED
  elseif banned then
    status, key = BANNED, old
  else
    status, key = write(key, id, old, program, stamp, data)
    if status == OVERFLOW then return { status, key } end
    if request ~= '' then
      requested = requested or string.format('%.0f', now() / 1000 + request_ttl_ms)
      call('ZADD', REQUESTS, requested, request)
    end
  end
  if not detailed then return status end
  if action == WITH_RANK and key then
    return { status, key, old or '', old_index or 0, old_rank or 0, standing(key, id) }
  end
  return { status, key or '' }
end

local function find_bans()
  local names = {}
  for at = FIRST_ROW + 1, #ARGV, 2 do names[#names + 1] = 'ban:' .. ARGV[at] end
  local bans = call('HMGET', STATE, unpack(names))
  for _, ban in ipairs(bans) do
    if ban then return bans end
  end
end

local function apply_rows(reply, bans, closed)
  -- With nothing to combine, to keep in step or to refuse, a packed `set` is ZADD itself.
  local bare = PACKED and not (dense or bans or closed) and row_details == ''
  if bare and not detailed then return call('ZADD', RANKS, unpack(ARGV, FIRST_ROW)) end
  local action, stamp, program, request, data, details_at = 0, 0, '', '', '', 1
  for row = 1, (#ARGV - FIRST_ROW + 1) / 2 do
    local key, id = ARGV[FIRST_ROW + 2 * row - 2], ARGV[FIRST_ROW + 2 * row - 1]
    if row_details ~= '' then
      action, stamp, program, request, data, details_at = struct.unpack('>BdBc0Hc0Hc0', row_details, details_at)
    end
    reply[row + 1] = bare and call('ZADD', RANKS, 'CH', key, id)
      or apply(key, id, bans and bans[row], closed, action, stamp, program, request, data)
  end
end

-- Both kinds of clean-up do a little more than this script added, so that no call stalls on a backlog.
local function trim_entries()
  local excess = math.min(call('ZCARD', RANKS) - capacity, #ARGV)
  local worst = excess > 0 and rows(-excess, -1) or {}
  for at = 1, #worst, ROW_WIDTH do remove((select(2, row_at(worst, at)))) end
end

local function trim_requests()
  local expired = math.min(call('ZCOUNT', REQUESTS, '-inf', now() / 1000), #ARGV)
  if expired > 0 then call('ZREMRANGEBYRANK', REQUESTS, 0, expired - 1) end
  call('PEXPIRE', REQUESTS, request_ttl_ms + 1)
end

-- An expiry is only ever lengthened, so that a process whose clock runs ahead cannot cut a live period short.
local function needs_expiry(key)
  local left = call('PTTL', key)
  return left == -1 or left >= 0 and left < ttl_ms - 1000
end

-- Returns the oldest ranking when this one is new, so that the caller can drop those that have expired.
local function register()
  if ttl_ms > 0 and (needs_expiry(RANKS) or wrote_data and needs_expiry(DATA) or restoring) then
    expire_ranking(math.max(ttl_ms, call('PTTL', RANKS)))
  end
  if call('ZADD', RANKINGS, 'NX', '0', ranking) == 0 then return '' end
  call('ZADD', PERIODS, 'NX', '0', period)
  return call('ZRANGE', RANKINGS, 0, 0)[1]
end

-- An empty reply says that the caller's definition is outdated or the board is frozen.
local function run()
  local state = call('HMGET', STATE, 'open', 'closed:' .. period, 'bans', 'stamp')
  if state[1] ~= epoch then return {} end
  local reply, closed = { '' }, state[2] and not restoring
  last_stamp = state[4]
  apply_rows(reply, state[3] and find_bans(), closed)
  if closed then return reply end
  if stamped then call('HSET', STATE, 'stamp', last_stamp) end
  if capacity > 0 and not restoring then trim_entries() end
  if requested then trim_requests() end
  if ranking ~= 'total:' then reply[1] = register() end
  return reply
end

if sequence == 0 then return run() end

-- A queued script may be sent again, so each writer's last reply is kept and given again. Refusals are kept too:
-- a copy that was delayed on its way must not run after its sender has moved on.
local marker = call('HGET', REPLAYS, writer)
if marker then
  local last_sequence, _, reply_at = struct.unpack('>dd', marker)
  if last_sequence >= sequence then return cmsgpack.unpack(marker:sub(reply_at)) end
end
local reply = run()
call('HSET', REPLAYS, writer, struct.pack('>dd', sequence, now() / 1000 + replay_ttl_ms) .. cmsgpack.pack(reply))
if call('PTTL', REPLAYS) < replay_ttl_ms then call('PEXPIRE', REPLAYS, replay_ttl_ms) end
if not marker then
  local others = call('HRANDFIELD', REPLAYS, 8, 'WITHVALUES')
  for at = 1, #others, 2 do
    if struct.unpack('>d', others[at + 1], 9) < now() / 1000 then call('HDEL', REPLAYS, others[at]) end
  end
end
return reply
