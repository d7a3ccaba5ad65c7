-- Combines a write with the entry `old`, by `program`: a letter and eight bytes for each field. Sets `key` and
-- `lost`, or `overflow` to the field whose sum does not fit.
--
-- Lua's numbers here are doubles, and `<` on strings follows the server's locale. So a wide field is handled as two
-- 32-bit halves, `high` and `low`. A packed one is all in `high`.
local KEEP, ADD, BEST, BEST_TOGETHER, WORD, SIGN = 107, 97, 98, 103, 4294967296, 2147483648
local rest, joined, wins, field_at = packed and tonumber(old), packed and 0 or "", nil, fields_at
local competes, prevails = false, false
for index = 1, field_bytes / 8 do
  local step, at = program:byte(index * 9 - 8), index * 9 - 7
  local integer, inverted, min, limit, scale, high, low, given_high, given_low
  integer, inverted, min, limit, scale, field_at = struct.unpack(">BBddd", ARGV[1], field_at)
  if packed then
    high, low = integer == 1 and math.floor(rest / scale) or rest, 0
    given_high, given_low, rest = struct.unpack(">d", program, at), 0, rest - high * scale
  else
    high, low = struct.unpack(">I4I4", old, index * 8 - 7)
    given_high, given_low = struct.unpack(">I4I4", program, at)
  end

  if step == ADD then
    local top = packed and limit - 1 or WORD - 1
    if inverted == 1 then
      high, low = top - high, top - low
    end
    local fits
    prevails = true
    if integer == 1 and not packed then
      high, low = high - SIGN + (given_high >= SIGN and given_high - WORD or given_high), low + given_low
      if low >= WORD then
        high, low = high + 1, low - WORD
      end
      fits, high = high * WORD >= min and low < limit - high * WORD, high + SIGN
    else
      local value, amount = high, struct.unpack(">d", program, at)
      if not packed then
        if high < SIGN then
          high, low = WORD - 1 - high, WORD - 1 - low
        else
          high = high - SIGN
        end
        value = struct.unpack(">d", struct.pack(">I4I4", high, low))
      end
      local sum = value + amount
      -- Sums of whole numbers are exact or refused. Fractions add as doubles do.
      local rounded = value % 1 == 0 and amount % 1 == 0 and (sum - value ~= amount or sum - amount ~= value)
      fits, high = sum >= min and sum < limit and not rounded, sum
      if not packed then
        high, low = struct.unpack(">I4I4", struct.pack(">d", sum))
        if sum < 0 then
          high, low = WORD - 1 - high, WORD - 1 - low
        else
          high = high % SIGN + SIGN
        end
      end
    end
    if not fits then
      overflow = index
      break
    end
    if inverted == 1 then
      high, low = top - high, top - low
    end
  elseif step ~= KEEP then
    local differs = given_high ~= high or given_low ~= low
    local beats = differs and (given_high > high or given_high == high and given_low > low) == descending
    if step == BEST_TOGETHER then
      if wins == nil and differs then wins = beats end
      lost, beats = not wins, wins
    end
    competes = true
    if beats or step ~= BEST and step ~= BEST_TOGETHER then
      high, low, prevails = given_high, given_low, true
    end
  end
  joined = packed and joined + high * scale or joined .. struct.pack(">I4I4", high, low)
end
lost = lost or competes and not prevails
key = packed and string.format(joined % 1 == 0 and math.abs(joined) < 1e15 and "%d" or "%.17g", joined) or joined
