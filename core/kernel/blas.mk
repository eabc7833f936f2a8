# `make BLAS=name` links a CBLAS that pkg-config knows. For any other, BLAS holds its linker flags,
# and BLAS_CFLAGS its compiler flags.

ifneq ($(filter -% /%,$(BLAS)),)
BLAS_LIBS := $(BLAS)
else ifneq ($(BLAS),)
BLAS_LIBS := $(shell pkg-config --libs $(BLAS) 2>/dev/null)
BLAS_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(BLAS) 2>/dev/null))
ifeq ($(BLAS_LIBS),)
$(error pkg-config does not know "$(BLAS)". For openblas, run: deploy/install-deps.sh blas)
endif
endif

CORE_LIBS += $(BLAS_LIBS)

$(BUILD)/obj/core/kernel/blas.o: COMMON += $(if $(BLAS),-DTD_BLAS $(BLAS_CFLAGS))
$(BUILD)/obj/core/kernel/blas.o: $(BUILD)/obj/blas-flags

# Written only when the choice changes, which then recompiles one file and links again.
BLAS_CHOICE := $(strip BLAS $(BLAS_CFLAGS) $(BLAS_LIBS))
ifneq ($(BLAS_CHOICE),$(file < $(BUILD)/obj/blas-flags))
.PHONY: $(BUILD)/obj/blas-flags
endif
$(BUILD)/obj/blas-flags:
	@mkdir -p $(@D)
	@echo '$(BLAS_CHOICE)' > $@
