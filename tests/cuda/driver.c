/* A libcuda.so.1 for rap-plan alone. cuDNN loads a kernel as the last step of compiling it, so
 * loading has to succeed. The build adds the driver's other functions, which all refuse. */
static char token;

int cuLibraryLoadData(void **library)
{
    *library = &token;
    return 0;
}

int cuLibraryGetKernel(void **kernel)
{
    return cuLibraryLoadData(kernel);
}

int cuLibraryUnload(void)
{
    return 0;
}
