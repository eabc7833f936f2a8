# `make MPI=1` links Open MPI, for `tensord --mpi`.

ifneq ($(filter-out 0,$(MPI)),)
MPI_LIBS := $(shell pkg-config --libs ompi-c 2>/dev/null)
MPI_CFLAGS := -DTD_MPI $(patsubst -I%,-isystem %,$(shell pkg-config --cflags ompi-c 2>/dev/null))
ifeq ($(MPI_LIBS),)
$(error pkg-config does not know Open MPI. Run: deploy/install-deps.sh mpi)
endif
endif

SERVER_LIBS += $(MPI_LIBS)

$(BUILD)/obj/server/ranks/wire.o: COMMON += $(MPI_CFLAGS)
$(BUILD)/obj/server/ranks/wire.o: $(BUILD)/obj/mpi-flags

# As with BLAS, a new choice recompiles one file and links again.
MPI_CHOICE := $(strip MPI $(MPI_CFLAGS) $(MPI_LIBS))
ifneq ($(MPI_CHOICE),$(file < $(BUILD)/obj/mpi-flags))
.PHONY: $(BUILD)/obj/mpi-flags
endif
$(BUILD)/obj/mpi-flags:
	@mkdir -p $(@D)
	@echo '$(MPI_CHOICE)' > $@
