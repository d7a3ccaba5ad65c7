-- Lua's numbers here are doubles, so a cell is handled as two 32-bit halves.
local WORD, SIGN = 4294967296, 2147483648

local function read_cell(bytes, at) return bytes:sub(at, at + 7), at + 8 end
local function join(cells) return table.concat(cells) end

-- `<` on strings would follow the server's locale.
local function is_below(a, b)
  local a_high, a_low = struct.unpack('>I4I4', a)
  local b_high, b_low = struct.unpack('>I4I4', b)
  return a_high < b_high or a_high == b_high and a_low < b_low
end

local function split(key, fields)
  local cells = {}
  for index = 1, #fields do cells[index] = read_cell(key, index * 8 - 7) end
  return cells
end

local function flip_if(condition, high, low)
  if condition then return WORD - 1 - high, WORD - 1 - low end
  return high, low
end

local function add_integers(high, low, amount, field)
  local amount_high, amount_low = struct.unpack('>i4I4', amount)
  high, low = high - SIGN + amount_high, low + amount_low
  if low >= WORD then high, low = high + 1, low - WORD end
  if high * WORD < field.min or low >= field.limit - high * WORD then return nil end
  return high + SIGN, low
end

local function add_doubles(high, low, amount, field)
  local value = struct.unpack('>d', struct.pack('>I4I4', flip_if(high < SIGN, high % SIGN, low)))
  local sum = add_exactly(value, (struct.unpack('>d', amount)))
  if not sum or sum < field.min or sum >= field.limit then return nil end
  high, low = struct.unpack('>I4I4', struct.pack('>d', sum))
  return flip_if(sum < 0, high % SIGN + SIGN, low)
end

-- Returns nil if the sum does not fit.
local function add(cell, amount, field)
  local high, low = flip_if(field.inverted, struct.unpack('>I4I4', cell))
  high, low = (field.integer and add_integers or add_doubles)(high, low, amount, field)
  return high and struct.pack('>I4I4', flip_if(field.inverted, high, low))
end

