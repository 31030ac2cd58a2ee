"""Every number that steers word-length optimisation, in the order of the stages.

Mathematical constants and allowances for float64 rounding stay beside the code that needs them.
benchmarks/ablation.py measures what each of these does to the published models.
"""

# ---- Restructuring

# A quotient inside a divisor is multiplied out if it can be this many times its fellow term.
INNER_POLE_RATIO = 2.0**16
# A sum is conserved if a step changes it by less than this share of the largest move of a term.
CONSERVATION_LEAK = 1e-7
# The terms of a conserved sum may be this far below zero.
CONSERVATION_UNDERSHOOT = 1e-6
# When sums and products are balanced, a table counts as this many operators in depth.
TABLE_DEPTH = 2

# ---- Range analysis

# Ranges are judged on this many of the samples, and on each argument's extremes.
SAMPLE_ROWS = 6000
# The seed for choosing and perturbing those samples.
SAMPLE_SEED = 1977
# This share of the arguments is changed in each perturbed sample.
PERTURBED_SHARE = 0.5
# A positive register is perturbed by up to this many factors of two.
PERTURBED_OCTAVES = 1
# Other arguments are drawn from this share beyond each end and clipped, so the ends are tried.
PERTURBED_OVERSHOOT = 1 / 8
# The ends of a range are rounded to about this many bits, so that checking them is cheap.
RANGE_END_BITS = 5
# A margin is a share of a range's length, or of this share of its magnitude if that is more.
LEAST_LENGTH = 1 / 16
# Each overflow in a bit-exact run multiplies its variable's ranges by this.
WIDENING = 4.0
# The range of a register that stays within 0 and 1 ends here, to hold 1 and a rounding error.
UNIT_RANGE_TOP = 1.125
# The bounds that a relaxing register is tested for staying below.
RELAXATION_TOPS = (1, 2, 4)
# A register may pass a bound by this share and still count as staying within it.
BOUND_ALLOWANCE = 1e-6
# A positive register is a transient if its greatest sample is this many times its least.
TRANSIENT_RATIO = 8
# The range of a transient reaches at least this many times its greatest sample.
TRANSIENT_HEADROOM = 6
# The range of any other positive register reaches at least this many times its greatest sample.
POSITIVE_HEADROOM = 2.5
# The range of any other value reaches at least this many times its greatest sample.
HEADROOM = 2
# The range of a signed register extends by this share of its length on each side.
SIGNED_REGISTER_MARGIN = 1
# The range of a signed intermediate value extends by this share of its length on each side.
SIGNED_VALUE_MARGIN = 0.25
# The range of a positive intermediate value starts at this share of its least sample.
POSITIVE_FOOTROOM = 1 / 4
# That range starts at zero instead if the least sample is below this share of the greatest.
NEAR_ZERO = 1 / 64
# The range of a term of a conserved sum reaches this many times the sum.
CONSERVED_HEADROOM = 1.1
# A term that is always small gets only this many times its greatest sample.
RARE_TERM_HEADROOM = 64
# The term that balances a conserved sum may be this share of the sum below zero.
BALANCE_UNDERSHOOT = 1 / 16
# A margin ends where a function gets this many times larger than on any sample.
FUNCTION_GROWTH = 30
# A margin that is too wide shrinks by this factor at a time.
MARGIN_RETREAT = 0.75
# It shrinks at most this many times.
MARGIN_RETREATS = 15
# A margin that would cross zero may also end at zero, or at these shares of the nearest sample.
ENDS_NEAR_ZERO = (0, 1 / 32, 1 / 8)
# As a last resort, a margin is one of these powers of two times the nearest sample's size.
LAST_RESORT_MARGINS = range(3, -6, -1)
# The relative error assumed of every value in finding the usual size of one that nearly cancels.
USUAL_ERROR = 2.0**-10
# The relative error assumed of every value in finding the greatest size of one that nearly cancels.
WORST_ERROR = 2.0**-5

# ---- Function tabulation

# A function is examined at this many evenly spaced abscissae.
ABSCISSAE = 2048
# A peak or a steep part is examined again this many times, each time more closely.
ZOOMS = 3
# Each closer look at a peak takes this many abscissae.
ZOOM_ABSCISSAE = 64
# A peak has settled if the last closer look raised it by at most this share.
PEAK_SETTLED = 1 / 100
# A peak that has not settled is a pole if looking closer raised it this many times.
POLE_GROWTH = 4
# A function has a corner where its slope changes by this share within a tiny distance.
CORNER_CHANGE = 0.01
# That distance, as a share of the argument's range.
CORNER_DISTANCE = 2.0**-20
# A function is flat where it is within this share of its size of its value at an end.
FLAT = 1e-10
# A function that is flat outside this share of its argument's range gets a table of only that part.
NARROW_PART = 1 / 32
# Such a table extends by this share on each side, so that the clamped argument stays inside it.
NARROW_PART_MARGIN = 1 / 16
# A polynomial with this many multipliers becomes a table.
TABLE_PRODUCTS = 3
# A piecewise linear function with at most this many different slopes stays arithmetic.
MOST_SLOPES = 2
# Logarithmic segmentation is considered if the range ends this many times above the least sample.
LOGARITHMIC_RATIO = 16
# Logarithmic segments cover at most this many octaves.
MOST_OCTAVES = 24
# The two segmentations are compared on linear tables with this many address bits.
COMPARED_ADDRESS_BITS = 9
# In that comparison, an error is relative to the value plus this share of the greatest value.
COMPARED_FLOOR = 1e-3
# Uniform segments are kept if their relative error is below this.
UNIFORM_ERROR = 1e-4
# They are also kept unless logarithmic ones are this many times more accurate.
LOGARITHMIC_GAIN = 8
# A table's greatest error and slope are taken over this many abscissae.
CHECKED_ABSCISSAE = 509
# Two tables are compared at this many abscissae, to see whether one is a multiple of the other.
COMPARED_ABSCISSAE = 61

# ---- Adjoint sensitivity analysis

# A row of several steps is halved this many times, and one implicit step crosses each part.
ROW_HALVINGS = 4
# An error grows by at most this many e-foldings within one row.
MOST_GROWTH_IN_A_ROW = 3.0
# A row is checked for such growth if the squares of its eigenvalues exceed 1 by this much in all.
SUSPECT_GROWTH = 100
# This share of a bias's greatest possible effect never cancels, since other runs will differ.
UNCANCELLED_BIAS = 0.15
# This share of a noise's greatest possible effect never cancels.
UNCANCELLED_NOISE = 0.03
# Noise is computed for bin widths this many octaves apart, and interpolated between them.
NOISE_OCTAVES = 3
# The typical error of rounding to nearest is the last bit divided by this.
ROUNDING_DIVISOR = 3
# The typical bias of a rounded input is the last bit divided by this.
INPUT_BIAS_DIVISOR = 4

# ---- The options for each word length

# Every value keeps at least this many bits of its usual size, since other runs may need them.
FEWEST_BITS = 5
# A register or an input keeps at least this many.
FEWEST_HELD_BITS = 13
# An input keeps at least this many bits of its range, if a block RAM is that wide.
FEWEST_INPUT_BITS = 17
# A value that is never zero keeps at least this many bits of its least size.
FEWEST_BITS_OF_LEAST = 3
# A value may have up to this many bits more than its fewest.
MOST_EXTRA_BITS = 56
# A constant factor has at most this many signed digits.
MOST_DIGITS = 20
# Even where the trajectories show no effect, a relative error of this many tolerances counts as 1.
BACKGROUND_SLACK = 20
# A constant factor is held this many times more tightly than that.
FACTOR_STRICTNESS = 3
# A value that a comparison reads is held this many times more tightly than that.
COMPARISON_STRICTNESS = 20
# A table's greatest fitting error is this many times the root mean square in its worst entry.
PEAK_FITTING_ERROR = 2
# Rounding errors are computed for word lengths this far apart, and interpolated between them.
WORD_LENGTH_STRIDE = 7
# The rounding errors of a table's entries are computed for word lengths this far apart.
TABLE_STRIDE = 4
# A table has at least this many address bits.
FEWEST_ADDRESS_BITS = 3
# For each degree of polynomial, a table has at most this many address bits.
MOST_ADDRESS_BITS = {0: 13, 1: 13, 2: 11, 3: 9}
# For each degree of polynomial, its variable may have these numbers of bits.
OFFSET_BITS = {
    0: (0,),
    1: (1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 24),
    2: (8, 12, 17, 24, 32),
    3: (17, 24, 32),
}
# No finer table is considered once one has a predicted error below this share of a bound.
NEGLIGIBLE_ERROR = 1e-4
# No more offset bits are considered once their squared error is this many times below the fit's.
NEGLIGIBLE_OFFSET = 1000
# A table's squared rounding error is within this factor of its squared approximation error.
ROUNDING_BALANCE = 1e5
# A product by a constant is charged as this many adders for each bit of its result.
ADDERS_IN_A_SCALING = 2

# ---- Allocation by Lagrangian relaxation

# Coordinate ascent sets every multiplier this many times.
ASCENT_ROUNDS = 3
# Each multiplier's exponent is found by this many bisections.
BISECTIONS = 12
# A multiplier that is not zero is at least two to this power.
LEAST_MULTIPLIER = -20.0
# A multiplier on an error is at most two to this power.
MOST_ERROR_MULTIPLIER = 60.0
# The multiplier on block RAMs is at most two to this power. Past it, they exceed their share.
MOST_BRAM_MULTIPLIER = 10.0
# A squared budget is at least this many times the least squared error that any options give.
NEAR_BEST = 1.25
# The block's tables should take at most this share of the device's block RAMs.
BRAM_SHARE = 0.4

# ---- Building the fixed-point block

# A constant that no setting governs has this many significant bits.
CONSTANT_BITS = 32
# A constant factor of more signed digits than this goes to a multiplier, not to shifts and adds.
MOST_SHIFTS = 6
# The terms of a product by shifts and adds keep up to this many guard bits.
GUARD_BITS = 2
# Below a range that starts at zero, this share of its top is rounding and not an overflow.
HARMLESS_UNDERSHOOT = 2.0**-7
# A multiplier's operand is saturated if its provable range is this many times its greatest sample.
SLACK_FOR_PRODUCTS = 8
# Any other value is saturated if its provable range is this many times its greatest sample.
SLACK_FOR_SUMS = 1024
# Provable ranges come from a block in which each value has this many significant bits.
GENEROUS_BITS = 48
# In that block, each table has this many address bits.
GENEROUS_ADDRESS_BITS = 7
# In that block, each table's offset and result have this many bits.
GENEROUS_TABLE_BITS = 24
# In that block, each constant factor has this many signed digits.
GENEROUS_DIGITS = 4

# ---- Bit-exact validation and budget steering

# The first budget for the background error, in bounds.
BACKGROUND_BUDGET = 2.0
# Budgets are steered towards this share of each bound, which leaves room for unseen runs.
AIM = 0.4
# The share of a bound that passes calibration, after each count of failures. It rises because some
# errors do not shrink with more bits.
ACCEPTED = (0.6, 0.6, 0.75, 0.9, 1)
# A block whose area is over this share of the device's logic may use its bounds in full.
CROWDED = 0.75
# One attempt loosens a budget by at most this factor, and tightens an erratic one by as much.
MOST_LOOSENING = 2
# One attempt tightens a budget by at most this factor.
MOST_TIGHTENING = 16
# A budget that has missed is bisected if the error is now this many times below the aim.
AMPLE_ROOM = 2
# An error may be this many times smaller than predicted by chance.
LUCK = 4
# Steering has stalled if an error keeps this share of its size under a tighter budget.
STALL_RATIO = 0.7
# A stall tightens the other budgets by this factor.
STALL_TIGHTENING = 4
# If more local constraints than this miss at once, they get no budgets: the cause is common.
MOST_LOCAL_BUDGETS = 6
# A cheaper allocation is run only if its area is below this share of the best so far.
WORTH_TRYING = 0.96
# After a stall, at most this many of the tightened budgets are tried alone.
MOST_SUSPECTS = 3
# Budgets are loosened this many times after a pass, and once more for every two failures.
MOST_REFINEMENTS = 2
# A first overflow widens no range if an error is this many bounds, which may be its only cause.
FAR_OFF = 10
# The search gives up once every budget is below this share of its first value.
HOPELESS = 1 / 64
# The search gives up after this many failures.
MOST_FAILURES = 10
