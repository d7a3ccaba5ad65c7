-- Pages through a hash, a ZSET or a set, and meets every member that is there throughout. It may meet one twice.
--
-- A cursor counts in the order of one Redis process's hash seed. After a restart, a failover or a slot move it would
-- skip members, and nothing that a script may ask names the process. But the first members of a scan show the order.
-- So a **place** is the cursor, and short hashes of those **witnesses**. If too few still come first, it starts again.
local scan = {}

scan.WITNESSES = 16
scan.WITNESS_BYTES = 8
-- Among how many first members they are looked for, so that newcomers do not push them out.
scan.LOOKED_AT = 32
-- In a collection no larger than this, witnesses could come first by chance. It is read whole.
scan.WHOLE = 256
scan.NEGLIGIBLE = 1e-9

---The first members as Redis lists them: at least `count`, if there are so many.
---@return string[] listed, boolean are_all
function scan.head(command, key, count, width)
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

---Whether more witnesses come first than another order would bring there.
---@param first string[] the hashes of the members that come first now
---@return boolean
function scan.has_same_order(witnesses, first, size)
  local is_first, found, chance = {}, 0, 1
  for _, hash in ipairs(first) do
    is_first[hash] = true
  end
  for at = 1, #witnesses, scan.WITNESS_BYTES do
    if is_first[witnesses:sub(at, at + scan.WITNESS_BYTES - 1)] then
      chance = chance * (scan.WITNESSES - found) / (found + 1) * (#first - found) / (size - found)
      found = found + 1
    end
  end
  return chance < scan.NEGLIGIBLE
end

---@param size integer how many members it has
---@param place string "0" at the start
---@param count string with "0" it only checks the place, and gives the new one without its cursor
---@return string[] listed as Redis lists them
---@return string|false place false after the last page
---@return boolean has_started_again
function scan.next(command, key, size, place, count)
  local width = command == "SSCAN" and 1 or 2
  local head, are_all = scan.head(command, key, size <= scan.WHOLE and 2 * scan.WHOLE or scan.LOOKED_AT, width)
  if are_all then return head, false, place ~= "0" end

  local first = {}
  for nth = 1, scan.LOOKED_AT do
    first[nth] = redis.sha1hex(head[(nth - 1) * width + 1]):sub(1, scan.WITNESS_BYTES)
  end
  local cursor, witnesses = place:match("^(%d*):?(.*)")
  local starts_again = cursor ~= "0" and not scan.has_same_order(witnesses, first, size)
  local new_witnesses = ":" .. table.concat(first, "", 1, scan.WITNESSES)
  if count == "0" then return {}, new_witnesses, starts_again end
  local page = redis.call(command, key, starts_again and "0" or cursor, "COUNT", count)
  return page[2], page[1] ~= "0" and page[1] .. new_witnesses, starts_again
end

return scan
