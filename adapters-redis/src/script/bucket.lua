-- A token bucket. A token is `per_token` credits, and each microsecond earns `per_micro` of them.
--
-- It stores what is owed, not what is left. So a missing key is the same as a paid-off one for any burst, and the key
-- can expire without making a token.

local per_micro, per_token = span, scale
local owed, old_per_micro, old_per_token = meter_numbers('0 ' .. ARGV[4] .. ' ' .. ARGV[5])

-- While somebody waits, and just after, the bucket may overfill by what a late timer would otherwise lose.
local floor = 0
if #line > 0 or now <= served + slack then floor = -math.min(slack * old_per_micro, 2 ^ 51) end
-- The product is rounded only when it is far more than can be owed.
owed = math.max(owed - (now - stored_at) * old_per_micro, floor)

if old_per_token ~= per_token or old_per_micro ~= per_micro then
  owed = math.max(owed, 0)
  -- The last factor outweighs the rounding of the others, so that the debt never shrinks.
  owed = math.ceil(owed * per_token / old_per_token * (1 + 2 ^ -50))
  if owed > 2 ^ 52 then conflict('a debt too large to count at this rate') end
end

function meter.free()
  return math.floor((most * per_token - owed) / per_token)
end

function meter.wait_for(tokens)
  return math.ceil((owed + (tokens - most) * per_token) / per_micro)
end

function meter.take(tokens)
  owed = owed + tokens * per_token
end

function meter.give_back(tokens)
  owed = math.max(owed - tokens * per_token, math.min(owed, 0))
end

-- Returns the three numbers to store, and the time from which they no longer matter.
function meter.save()
  return owed, per_micro, per_token, now + math.ceil(owed / per_micro)
end
