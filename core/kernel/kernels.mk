# Kernels are compiled once per instruction set (isa/), or per set and float type (real/).

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
ISAS_x86_64 := avx2 avx512
ISAS_aarch64 := neon
ISAS := portable $(ISAS_$(MACHINE))

ISA_FLAGS_avx2 := -mavx2 -mfma
ISA_FLAGS_avx512 := -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512

# Under a sanitizer, -O3 takes eight times as long to compile.
KERNEL_LEVEL := $(if $(SANITIZE),-O1,-O3)

# Neither errno nor the exception flags are ever read, and keeping them stops loops from
# vectorising. Nothing here changes a result, as -ffast-math would.
KERNEL_FLAGS := $(KERNEL_LEVEL) -fno-math-errno -fno-trapping-math -ffp-contract=off

# Has gcc interleave the two polynomials that real/map.h evaluates at once. clang has no such flag.
$(addprefix $(BUILD)/obj/core/kernel/real/,transcendental.% special.%): \
    KERNEL_FLAGS += -fschedule-insns -Wno-ignored-optimization-argument

# $(1) is the folder, $(2) the instruction set, and $(3) the bits of `real`, if any.
define kernel_variant
KERNEL_OBJECTS += $$(patsubst %.c,$$(BUILD)/obj/%.$(2)$(3:%=_f%).o,$$(wildcard core/kernel/$(1)/*.c))
$$(BUILD)/obj/core/kernel/$(1)/%.$(2)$(3:%=_f%).o: core/kernel/$(1)/%.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(KERNEL_FLAGS) $$(ISA_FLAGS_$(2)) -DTD_ISA=$(2) $(3:%=-DTD_REAL_BITS=%) -c -o $$@ $$<
endef

$(foreach isa,$(ISAS),$(eval $(call kernel_variant,isa,$(isa),)) \
    $(foreach bits,32 64,$(eval $(call kernel_variant,real,$(isa),$(bits)))))
