-- A leaderboard as a plain list that is sorted for every read, written from the manual alone.
local Model = {}
Model.__index = Model

function Model.new(definition)
  local model = { definition = definition, rankings = {}, banned = {}, requests = {}, clock = 0, week = 0 }
  model.counters, model.profiles, model.banned_at = {}, {}, {}
  return setmetatable(model, Model)
end

local function bytes_before(a, b)
  for at = 1, math.min(#a, #b) do
    if a:byte(at) ~= b:byte(at) then return a:byte(at) < b:byte(at) end
  end
  return #a < #b
end

Model.bytes_before = bytes_before

local function better(field, a, b)
  if field.order == "asc" then return a < b end
  return a > b
end

-- 1 if a's fields are better, -1 if b's are, else 0.
local function compare(fields, a, b)
  for _, field in ipairs(fields) do
    local x, y = a[field.name] or field.start or 0, b[field.name] or field.start or 0
    if x ~= y then return better(field, x, y) and 1 or -1 end
  end
  return 0
end

-- Periods are numbered, and most runs have weekly ones.
function Model:week_of(board) return board.week or self.week - (board.period == "previous" and 1 or 0) end

function Model:ranking(board)
  local key = self:week_of(board) .. ":" .. (board.scope or "")
  self.rankings[key] = self.rankings[key] or {}
  return self.rankings[key]
end

-- The ranking that a write reaches.
function Model.follow(_, board) return board end

local function add(field, value, amount)
  if amount < 0 and field.floor then return math.max(value + amount, math.min(value, field.floor)) end
  if amount > 0 and field.ceiling then return math.min(value + amount, math.max(value, field.ceiling)) end
  return value + amount
end

-- What a player who has no entry there starts from. The runs carry only quarters, which doubles hold.
function Model:start(board, id)
  local start, week = {}, self:week_of(board) - 1
  local previous = not self:has_expired(week) and self:ranking({ week = week, scope = board.scope })[id]
  for _, field in ipairs(self.definition.fields) do
    local value, was = field.start or 0, previous and previous.fields[field.name]
    local gain = field.carry and was and (was - value) * field.carry or 0
    start[field.name] = value + (was and was % 1 == 0 and value % 1 == 0 and math.floor(gain) or gain)
  end
  return start
end

function Model.has_expired() return false end

-- `start` is for a player who has no entry.
function Model:combine(old, given, override, start)
  local fields, operator = self.definition.fields, override or self.definition.operator or "set"
  local per_field, common, competes = false, {}, false
  for _, field in ipairs(fields) do
    if field.operator and not override then
      per_field = true
    else
      common[#common + 1] = field
      competes = competes or given[field.name] ~= nil
    end
  end
  competes = operator == "best" and (competes or not per_field)
  local lost = competes and old ~= nil and compare(common, given, old) <= 0
  local new, outdone, prevails = {}, false, false
  for _, field in ipairs(fields) do
    local own, value, was = not override and field.operator, given[field.name], old and old[field.name]
    local step = own or operator
    if not own and (competes and not lost or operator == "set" and not per_field) then
      new[field.name], prevails = value or field.start or 0, true
    elseif not old then
      local from = start[field.name]
      new[field.name], prevails = step == "add" and add(field, from, value or 0) or value or from, true
    elseif value == nil or step == "best" and not (own and better(field, value, was)) then
      new[field.name], outdone = was, outdone or value ~= nil
    else
      new[field.name], prevails = step == "add" and add(field, was, value) or value, true
    end
  end
  return new, lost or outdone and not prevails
end

function Model.request_key(_, board, id, request_id)
  return request_id and table.concat({ board.scope or "", id, request_id }, "\0/")
end

function Model:fits(fields)
  for name, value in pairs(fields) do
    if value < self.ranges[name].min or value > self.ranges[name].max then return false end
  end
  return true
end

function Model:are_equal(a, b) return compare(self.definition.fields, a, b) == 0 end

function Model:is_better(a, b) return compare(self.definition.fields, a, b) > 0 end

function Model:qualifies(fields)
  local least, first = self.definition.qualifying, self.definition.fields[1]
  return not least or not better(first, least, fields[first.name] or first.start or 0)
end

function Model:counter_key(board) return self:week_of(board) .. ":" .. (board.scope or "") end

-- The player's `attempts` and `version` on the ranking.
function Model:counter(board, id)
  local key = self:counter_key(board)
  self.counters[key] = self.counters[key] or {}
  self.counters[key][id] = self.counters[key][id] or { attempts = 0 }
  local counter, renewal = self.counters[key][id], self:attempts_renewed_at(board)
  if (counter.renewed_at or renewal) < renewal then counter.attempts = 0 end
  counter.renewed_at = counter.attempts > 0 and math.max(counter.renewed_at or renewal, renewal) or renewal
  return counter
end

-- In the runs they come back each hour.
function Model:attempts_renewed_at(board)
  if type(self.definition.max_attempts) ~= "table" then return 0 end
  local time = self:week_of(board) < self.week and self.period_start - 1 or self.now
  return time - time % 3600
end

function Model:attempts_left(board, id, options)
  local rule = self.definition.max_attempts
  local most = rule and (options.max_attempts or type(rule) == "table" and rule.n or rule)
  return most and math.max(0, most - self:counter(board, id).attempts)
end

function Model:period_rule(key)
  local period = self.definition.period
  return type(period) == "table" and period[key] or nil
end

-- The rankings that a write changes, or with `reaches_back` a removal. That goes one period further, for a server whose
-- clock is ahead.
function Model:reached(board, reaches_back)
  local boards, first, span = {}, self:week_of(board), self:period_rule("span")
  for week = first, span and (reaches_back and self.week + 1 or first) + span - 1 or first do
    boards[#boards + 1] = { week = week, scope = board.scope }
  end
  return boards
end

-- "closed" or "not_open", if the time keeps a write out. A run that has such rules keeps `now` and `period_start`.
function Model:untimely(board, reaches_back)
  local definition, is_past, open_s = self.definition, self:week_of(board) < self.week, self:period_rule("open_s")
  if definition.closes_at and self.now >= definition.closes_at then return "closed" end
  if definition.opens_at and (self.now < definition.opens_at or is_past and self:ended_before_opening()) then
    return "not_open"
  end
  if open_s and self.now >= self.period_start + open_s then return "not_open" end
  if is_past and self:period_rule("span") and not reaches_back then return "closed" end
end

function Model:ended_before_opening()
  local open_s = self:period_rule("open_s")
  return (open_s and self.previous_start + open_s or self.period_start) <= self.definition.opens_at
end

function Model:is_stale(board, id, options)
  local last, old = self:counter(board, id).version, self:ranking(board)[id]
  if options.version and last and options.version <= last then return true end
  if options.expect == nil then return false end
  if not (options.expect and old) then return not options.expect ~= not old end
  for name, value in pairs(options.expect) do
    if old.fields[name] ~= value then return true end
  end
  return false
end

function Model:knows_newer(boards, id, version)
  for _, board in ipairs(boards) do
    if self:is_stale(board, id, { version = version }) then return true end
  end
  return false
end

-- The status of a write that does not count.
function Model:refusal(board, id, options)
  local request = self:request_key(board, id, options.request_id)
  return request and self.requests[request] and "duplicate"
    or self:untimely(board)
    or self.banned[id] and "banned"
    or (self:is_stale(board, id, options) or self:knows_newer(self:reached(board), id, options.version)) and "stale"
    or self:attempts_left(board, id, options) == 0 and "no_attempts"
    or nil
end

function Model:store(board, id, given, options)
  local ranking, counter = self:ranking(board), self:counter(board, id)
  local old = ranking[id]
  local fields, lost = self:combine(old and old.fields, given, options.operator, self:start(board, id))
  local moved = not old or not self:are_equal(fields, old.fields)
  local data = old and old.data
  if options.data and not lost then data = options.data end
  self.clock, counter.version = self.clock + 1, options.version or counter.version
  ranking[id] = { player_id = id, fields = fields, data = data, stamp = moved and self.clock or old.stamp }
  ranking[id].written_at = self.now
  return (moved or data ~= old.data) and "updated" or "unchanged"
end

-- Returns the status, or nil if a value is out of its range.
function Model:write(board, id, given, options)
  local refusal, reached = self:refusal(board, id, options), self:reached(board)
  local stored = self:ranking(board)[id]
  local repeats_version = options.version and options.version == self:counter(board, id).version
  if refusal == "stale" and repeats_version and stored then stored.written_at = self.now end
  if refusal then return refusal end
  for _, one in ipairs(reached) do
    local old = self:ranking(one)[id]
    if not self:fits((self:combine(old and old.fields, given, options.operator, self:start(one, id)))) then
      return nil
    end
  end
  local request, counter = self:request_key(board, id, options.request_id), self:counter(board, id)
  if request then self.requests[request] = true end
  counter.attempts = counter.attempts + 1
  for at = 2, #reached do
    self:store(reached[at], id, given, options)
  end
  return self:store(board, id, given, options)
end

-- Whether there was an entry, or the status of a removal that does not count.
function Model:remove(board, id, version)
  local refusal, was_there = self:untimely(board, true), false
  refusal = refusal or self:knows_newer(self:reached(board, true), id, version) and "stale"
  if refusal then return refusal end
  for _, one in ipairs(self:reached(board, true)) do
    local ranking, counter = self:ranking(one), self:counter(one, id)
    was_there, ranking[id], counter.version = was_there or ranking[id] ~= nil, nil, version or counter.version
  end
  return was_there
end

function Model:remove_idle()
  local idle_s = self.definition.idle_s
  for key, ranking in pairs(idle_s and not self:untimely({}) and self.rankings or {}) do
    for id, entry in pairs(tonumber(key:match("^[^:]*")) == self.week and ranking or {}) do
      if not self.banned[id] and entry.written_at + idle_s <= self.now then ranking[id] = nil end
    end
  end
end

function Model:ban(id)
  self.banned_at[id], self.banned[id] = self.banned[id] and self.banned_at[id] or self.now, true
end

-- Time under a ban is not idle time.
function Model:unban(id)
  for _, ranking in pairs(self.banned[id] and self.rankings or {}) do
    local entry = ranking[id]
    if entry and entry.written_at then
      entry.written_at = self.now - math.max(0, self.banned_at[id] - entry.written_at)
    end
  end
  self.banned[id] = nil
end

function Model:set_data(id, data)
  for _, ranking in pairs(self.rankings) do
    if ranking[id] then ranking[id].data = data end
  end
end

function Model:erase(id)
  local erased = 0
  for _, ranking in pairs(self.rankings) do
    erased, ranking[id] = erased + (ranking[id] and 1 or 0), nil
  end
  for _, counters in pairs(self.counters) do
    counters[id] = nil
  end
  self.banned[id], self.profiles[id] = nil, nil
  return erased
end

-- Copies entries that are in order, numbering them afresh under `key`.
function Model:numbered(entries, key)
  local style, result = self.definition.ranking or "ordinal", {}
  for place, entry in ipairs(entries) do
    local above, rank = result[place - 1], place
    if above and style ~= "ordinal" and compare(self.definition.fields, above.fields, entry.fields) == 0 then
      rank = above[key]
    elseif above and style == "dense" then
      rank = above[key] + 1
    end
    result[place] = { player_id = entry.player_id, fields = entry.fields, data = entry.data, rank = entry.rank }
    result[place].profile = entry.profile or not entry.rank and self.profiles[entry.player_id] or nil
    result[place][key] = rank
  end
  return result
end

-- Best first, without the banned.
function Model:sorted(ranking)
  local definition, visible = self.definition, {}
  for id, entry in pairs(ranking) do
    if not self.banned[id] and self:qualifies(entry.fields) then visible[#visible + 1] = entry end
  end
  table.sort(visible, function(a, b)
    local order = compare(definition.fields, a.fields, b.fields)
    if order ~= 0 then return order > 0 end
    if definition.tiebreak == "earliest" and a.stamp ~= b.stamp then return a.stamp < b.stamp end
    if definition.tiebreak == "latest" and a.stamp ~= b.stamp then return a.stamp > b.stamp end
    if definition.fields[1].order == "asc" then return bytes_before(a.player_id, b.player_id) end
    return bytes_before(b.player_id, a.player_id)
  end)
  return visible
end

-- How many places are ranked, if not all.
function Model:cap() return self.definition.max_entries end

function Model:list(board)
  local visible = self:sorted(self:ranking(board))
  for place = #visible, (self:cap(board) or #visible) + 1, -1 do
    visible[place] = nil
  end
  return self:numbered(visible, "rank")
end

function Model:rank_for(board, list, fields)
  if not self:qualifies(fields) then return 0 end
  local rank = 1
  for place, entry in ipairs(list) do
    if compare(self.definition.fields, entry.fields, fields) > 0 then
      if place == self:cap(board) then return 0 end
      rank = math.max(entry.rank, self.definition.ranking == "dense" and 0 or place) + 1
    else
      return entry.rank
    end
  end
  return rank
end

return Model
