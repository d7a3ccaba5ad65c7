-- Every change of an entry is made here, except by `row.overwrite` and `rows.overwrite` on boards that track none.
local journal = require("journal")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local levels = require("levels")
local moves = require("moves")
local qualifying = require("qualifying")
local saved = require("saved")
local teams = require("teams")

local entries = {}

---Each change passes here once it is in the ranks. `old` is false for an arrival, and `new` for a departure.
---A feature that must follow the entries adds its line, and its flag under `TracksChanges` in `script/kind.rs`.
function entries.changed(ranking, id, old, new)
  if kind.dense then levels.follow(ranking, old, new) end
  if kind.teams then teams.follow(ranking, id, old, new) end
end

---The key of a player who is not hidden.
---@return string|false
function entries.find(ranking, id)
  if kind.qualifies then
    return layout.find(ranking, id) or redis.call("HGET", ranking.unqualified, id)
  else
    return layout.find(ranking, id)
  end
end

---@return string|false key
function entries.find_even_hidden(ranking, id)
  return entries.find(ranking, id) or redis.call("HGET", ranking.hidden, id)
end

---Takes the entry out of the ranks, and leaves its attachments.
function entries.take_out(ranking, id, key)
  if kind.saves then saved.keep(ranking, id) end
  layout.take_out(ranking, id, key)
  if kind.tracks_changes then entries.changed(ranking, id, key, false) end
end

---Stores or removes the key of a player who is short of `qualifying`. Either may be false.
function entries.move_unqualified(ranking, id, old, new)
  if new then
    redis.call("HSET", ranking.unqualified, id, new)
  else
    redis.call("HDEL", ranking.unqualified, id)
  end
  if kind.teams then teams.count(ranking, old, new) end
end

---@param old string|false as `find` gives it
function entries.move(ranking, id, old, new)
  if kind.qualifies then
    local short = old and not qualifying.is_met(old) and old
    if not qualifying.is_met(new) then
      if old and not short then
        entries.take_out(ranking, id, old)
        if not kind.restores then moves.note(ranking, id) end
      end
      return entries.move_unqualified(ranking, id, short, new)
    elseif short then
      entries.move_unqualified(ranking, id, short, false)
      old = false
    end
  end
  if kind.saves then saved.keep(ranking, id) end
  layout.place(ranking, id, old, new)
  if kind.tracks_changes then entries.changed(ranking, id, old, new) end
end

---Moves those players whose new key is set and is not the old one. No player may be listed twice.
function entries.move_all(ranking, ids, olds, news)
  if kind.moves_singly then
    for at = 1, #ids do
      if news[at] and news[at] ~= olds[at] then entries.move(ranking, ids[at], olds[at], news[at]) end
    end
  else
    if kind.saves then
      for at = 1, #ids do
        if news[at] and news[at] ~= olds[at] then saved.keep(ranking, ids[at]) end
      end
    end
    layout.place_all(ranking, ids, olds, news)
    if kind.tracks_changes then
      for at = 1, #ids do
        if news[at] and news[at] ~= olds[at] then entries.changed(ranking, ids[at], olds[at], news[at]) end
      end
    end
  end
end

---Stores or removes a banned player's key. Either may be false.
function entries.move_hidden(ranking, id, old, new)
  if kind.saves then saved.keep(ranking, id) end
  if new then
    redis.call("HSET", ranking.hidden, id, new)
  else
    redis.call("HDEL", ranking.hidden, id)
  end
  if kind.teams then teams.count(ranking, old, new) end
end

---@param data string|false false removes it
---@return string? old_data as the journal takes it, if it has changed
function entries.set_data(ranking, id, data)
  local old = redis.call("HGET", ranking.data, id)
  if old == data then return nil end
  if kind.saves then saved.keep(ranking, id) end
  if data then
    redis.call("HSET", ranking.data, id, data)
  else
    redis.call("HDEL", ranking.data, id)
  end
  return old or journal.NO_DATA
end

---@param data string[] ids and data in turn
function entries.set_all_data(ranking, data)
  if kind.saves then
    for at = 1, #data, 2 do
      saved.keep(ranking, data[at])
    end
  end
  redis.call("HSET", ranking.data, unpack(data))
end

---Removes the entry, hidden or not, with its attachments.
---@param cause string? what the journal is to say, if anything
---@return boolean was_there
function entries.remove(ranking, id, cause)
  if kind.journals and cause then
    local old = entries.find_even_hidden(ranking, id)
    if old then journal.add_removal(ranking, id, cause, old) end
  end
  local key, hidden = layout.find(ranking, id), redis.call("HGET", ranking.hidden, id)
  if key then entries.take_out(ranking, id, key) end
  if hidden then entries.move_hidden(ranking, id, hidden, false) end
  if kind.qualifies and not key then
    key = redis.call("HGET", ranking.unqualified, id)
    if key then entries.move_unqualified(ranking, id, key, false) end
  end
  if kind.idles then redis.call("ZREM", ranking.written, id) end
  for _, part in ipairs(keys.ATTACHMENTS) do
    redis.call("HDEL", ranking[part], id)
  end
  return (key or hidden) ~= false
end

---Puts this entry in place of whatever the player has.
---@param data string|false
---@return string? old_data as `set_data` gives it
function entries.replace(ranking, id, key, data, is_banned)
  local old_data = redis.call("HGET", ranking.data, id)
  entries.remove(ranking, id)
  if kind.teams then redis.call("HDEL", ranking.moved_to, id) end
  if kind.qualifies and not qualifying.is_met(key) then is_banned = false end
  if is_banned then
    entries.move_hidden(ranking, id, false, key)
  else
    entries.move(ranking, id, false, key)
  end
  entries.set_data(ranking, id, data)
  return old_data ~= data and (old_data or journal.NO_DATA) or nil
end

---Removes those of these players who are ranked, with their attachments.
---@return integer removed
function entries.remove_ranked(ranking, ids, cause)
  local ranked, found = {}, {}
  for at, key in ipairs(layout.find_all(ranking, ids)) do
    if key then
      ranked[#ranked + 1], found[#found + 1] = ids[at], key
      if kind.journals then journal.add_removal(ranking, ids[at], cause, key) end
      if kind.tracks_changes then
        entries.take_out(ranking, ids[at], key)
      elseif kind.saves then
        saved.keep(ranking, ids[at])
      end
    end
  end
  if #ranked == 0 then return 0 end
  if not kind.tracks_changes then layout.take_out_all(ranking, ranked, found) end
  for _, part in ipairs(keys.ATTACHMENTS) do
    redis.call("HDEL", ranking[part], unpack(ranked))
  end
  return #ranked
end

return entries
