! Sums the images' numbers. With an argument, the first image alone waits for the second, which never answers.
program images
  implicit none
  integer :: total[*], i
  total = this_image()
  sync all
  if (this_image() == 1) then
    do i = 2, num_images()
      total = total + total[i]
    end do
    print '(a, i0)', 'total ', total
    if (command_argument_count() > 0) call co_sum(total) ! HERE
  end if
  sync all
end program
