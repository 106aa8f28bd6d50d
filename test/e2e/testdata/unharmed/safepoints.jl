# Julia stops its threads for the garbage collector by SIGSEGV, and turns an overflow of the stack into an exception.
ccall((:MPI_Init, "libmpi.so.40"), Cint, (Ptr{Cvoid}, Ptr{Cvoid}), C_NULL, C_NULL)

descend(n::Int)::Int = descend(n + 1) + 1

function allocate()::Int
    total = 0
    for i in 1:200
        total += length([string(j) for j in 1:5000])
        i % 50 == 0 && GC.gc(false)
    end
    return total
end

println(sum(fetch.([Threads.@spawn allocate() for _ in 1:4])))
try
    descend(0)
catch error
    println(typeof(error))
end
ccall((:MPI_Finalize, "libmpi.so.40"), Cint, ())
