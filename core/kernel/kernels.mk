# Kernels are compiled once per instruction set (isa/), or per set and float type (real/).

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
ISAS_x86_64 := avx2 avx512
ISAS_aarch64 := neon
ISAS := portable $(ISAS_$(MACHINE))

# A test build may leave out the widest sets, as in ISAS=portable.
COMMON += $(addprefix -DTD_WITHOUT_,$(filter-out $(ISAS),$(ISAS_$(MACHINE))))

ISA_FLAGS_avx2 := -mavx2 -mfma
ISA_FLAGS_avx512 := -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512

# Under a sanitizer, -O3 takes eight times as long to compile. Tracking the variables of unrolled
# loops is slow too, so kernels get line numbers only.
KERNEL_LEVEL := $(if $(SANITIZE),-O1,-O3) $(if $(filter -g,$(CFLAGS)),-g1)

# Neither errno nor the exception flags are ever read, and keeping them stops loops from
# vectorising. Nothing here changes a result, as -ffast-math would.
KERNEL_FLAGS := $(KERNEL_LEVEL) -fno-math-errno -fno-trapping-math -ffp-contract=off

# Has gcc interleave the two polynomials that real/map.h evaluates at once. clang has no such flag.
$(addprefix $(BUILD)/obj/core/kernel/real/,transcendental.% special.%): \
    KERNEL_FLAGS += -fschedule-insns -Wno-ignored-optimization-argument

# The 8-bit GEMM alone uses the dot-product extensions, and is picked only where the CPU has them.
DOT_FLAGS_avx512 := -mavx512vnni
DOT_FLAGS_neon := -march=armv8.2-a+dotprod
$(foreach isa,$(ISAS),$(eval \
    $(BUILD)/obj/core/kernel/isa/gemm_bytes.$(isa).o: KERNEL_FLAGS += $(DOT_FLAGS_$(isa))))

# $(1) is the sources, $(2) the instruction set, $(3) a suffix for the objects, and $(4) its flag.
define kernel_variant
KERNEL_OBJECTS += $(1:%.c=$(BUILD)/obj/%.$(2)$(3).o)
$(1:%.c=$(BUILD)/obj/%.$(2)$(3).o): $(BUILD)/obj/%.$(2)$(3).o: %.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(KERNEL_FLAGS) $$(ISA_FLAGS_$(2)) -DTD_ISA=$(2) $(4) -c -o $$@ $$<
endef

$(foreach isa,$(ISAS),$(eval $(call kernel_variant,$(wildcard core/kernel/isa/*.c),$(isa),,)) \
    $(foreach bits,32 64, \
        $(eval $(call kernel_variant,$(wildcard core/kernel/real/*.c),$(isa),_f$(bits),-DTD_REAL_BITS=$(bits))) \
        $(eval $(call kernel_variant,core/kernel/real/gemm.c,$(isa),_u$(bits),-DTD_WORD_BITS=$(bits)))))
