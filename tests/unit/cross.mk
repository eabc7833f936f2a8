# The kernel tests on instruction sets that this CPU may lack.

KERNEL_TESTS := $(filter $(BUILD)/tests/unit/kernel/%,$(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*/test_*.c)))
ARM64_ROOT := build/arm64

.PHONY: test-neon test-avx512 test-kernels

test-kernels: $(KERNEL_TESTS:%=%.run)

# The portable kernels are not under test here, so they are compiled quickly.
test-neon: ## run the kernel tests for 64-bit Arm, under QEMU
	@deploy/install-deps.sh build emulation
	@tests/unpack-debs.sh arm64 $(ARM64_ROOT) libcmocka0 libcmocka-dev libsleef3 libsleef-dev
	@TEST_ISA=neon $(MAKE) --output-sync=target test-kernels BUILD=$(BUILD)/neon BLAS= \
		CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar ISA_FLAGS_portable=-Og \
		CPPFLAGS='$(addprefix -isystem $(ARM64_ROOT)/usr/include,/ /aarch64-linux-gnu)' \
		LDFLAGS='-L$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu' \
		EMULATOR='qemu-aarch64 -L /usr/aarch64-linux-gnu \
			-E LD_LIBRARY_PATH=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu'

test-avx512: ## run the kernel tests with AVX-512 emulated on AVX2
	@deploy/install-deps.sh build test emulation
	@TEST_ISA=avx512 $(MAKE) --output-sync=target test-kernels BUILD=$(BUILD)/avx512 \
		EMULATE_AVX512=1 DOT_FLAGS_avx512= \
		ISA_FLAGS_avx512='-Og -g0 -mavx2 -mfma -Wno-psabi -include tests/unit/support/avx512_emulation.h'

ifdef EMULATE_AVX512
$(BUILD)/obj/core/base/cpu.o: CPPFLAGS += '-D__builtin_cpu_supports(any)=__builtin_cpu_supports("avx2")'
endif
